"""Finding faces of any size.

YuNet sees faces of about 10 to 300 pixels. So the photo is scanned at a few sizes, and each candidate is
then looked at again at one standard size, which drops false ones and makes the landmarks independent of
the photo's resolution.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np

from fer_models.faces.geometry import overlap, resample, similarity
from fer_models.faces.yunet import load_pass

FINEST, COARSEST, STEP = 2048, 256, 4  # long side of the scans, and the ratio between them
TILE, TILE_OVERLAP = 800, 96  # large scans go in tiles, to bound memory
WINDOW, FACE_IN_WINDOW = 128, 72  # the second look
CONFIRMED = 0.7  # the score that a face needs there
LOOKS, LEVEL = 3, math.radians(2)
UNDERRATED = 2.5  # YuNet sees about this many times less of a tilt than there is


@dataclass(frozen=True)
class Detection:
    """In the photo's pixels, with pixel i covering i to i + 1. The box may reach outside the photo."""

    box: np.ndarray  # x, y, w, h
    landmarks: np.ndarray | None = None  # (5, 2): eyes, nose tip, mouth corners; the viewer's left first
    score: float = 0.0

    @property
    def centre(self) -> np.ndarray:
        return self.box[:2] + self.box[2:] / 2

    @property
    def size(self) -> float:
        return math.sqrt(self.box[2] * self.box[3])

    @property
    def tilt(self) -> float:
        """Of the line through the eyes, in radians."""
        dx, dy = (1, 0) if self.landmarks is None else self.landmarks[1] - self.landmarks[0]
        return math.atan2(dy, dx)


class Detector:
    """Safe to share between threads."""

    def __init__(self, threads: int | None = None) -> None:
        self.name, self._pass = load_pass(threads)

    def detect(self, rgb: np.ndarray, finest: int = FINEST) -> list[Detection]:
        """Every face, from left to right."""
        candidates = distinct(list(self._scan(rgb, finest)))
        faces = [face for candidate in candidates if (face := self.confirm(rgb, candidate))]
        return sorted(distinct(faces), key=lambda face: tuple(face.centre))

    def confirm(self, rgb: np.ndarray, guess: Detection) -> Detection | None:
        """The face at about this place, if there is one."""
        found, tilt = None, guess.tilt
        for _ in range(LOOKS):  # turn the window and look again, until the face is level in it
            to_window = similarity(guess.centre, (WINDOW / 2, WINDOW / 2), FACE_IN_WINDOW / guess.size, tilt)
            window = resample(rgb, to_window, WINDOW, cv2.BORDER_CONSTANT)
            seen = self._look(window, cv2.invertAffineTransform(to_window))
            near = [face for face in seen if face.score >= CONFIRMED and overlap(face.box, guess.box) > 0.4]
            if not near:
                break
            found = near[np.argmin([math.dist(face.centre, guess.centre) for face in near])]
            if abs(found.tilt - tilt) < LEVEL:
                break
            guess, tilt = found, tilt + UNDERRATED * (found.tilt - tilt)
        return found

    def _look(self, rgb: np.ndarray, to_photo: np.ndarray) -> list[Detection]:
        """One pass over a view of the photo, with the results in the photo's own pixels."""
        height, width = rgb.shape[:2]
        padded = cv2.copyMakeBorder(rgb, 0, -height % 32, 0, -width % 32, cv2.BORDER_CONSTANT)
        linear, origin, faces = to_photo[:, :2], to_photo[:, 2], []
        for row in self._pass(cv2.cvtColor(padded, cv2.COLOR_RGB2BGR)):
            centre, size = linear @ (row[:2] + row[2:4] / 2) + origin, row[2:4] * np.hypot(*linear)
            if size.min() > 0:
                landmarks = row[4:14].reshape(5, 2) @ linear.T + origin
                faces.append(Detection(np.concatenate([centre - size / 2, size]), landmarks, float(row[14])))
        return faces

    def _scan(self, rgb: np.ndarray, finest: int) -> Iterator[Detection]:
        full = np.array(rgb.shape[1::-1])
        side = np.clip(full.max(), WINDOW, finest)
        while True:
            size = np.maximum(1, np.round(full * side / full.max())).astype(int)
            if tuple(size) != rgb.shape[1::-1]:
                rgb = cv2.resize(rgb, tuple(size), interpolation=cv2.INTER_AREA)
            scale = full / size
            for top, bottom in _tiles(size[1]):
                for left, right in _tiles(size[0]):
                    to_photo = np.column_stack([np.diag(scale), (left, top) * scale])
                    yield from self._look(rgb[top:bottom, left:right], to_photo)
            if side <= COARSEST:
                return
            side = max(side / STEP, WINDOW)


shared_detector = cache(Detector)


def _tiles(length: int) -> list[tuple[int, int]]:
    count = max(1, math.ceil((length - TILE_OVERLAP) / (TILE - TILE_OVERLAP)))
    step = math.ceil((length - TILE_OVERLAP) / count)
    return [(i * step, (i + 1) * step + TILE_OVERLAP) for i in range(count)]


def distinct(faces: list[Detection]) -> list[Detection]:
    """Of faces that mostly cover each other, the surest."""
    kept: list[Detection] = []
    boxes = np.empty((len(faces), 4))
    for face in sorted(faces, key=lambda face: -face.score):
        if not (overlap(face.box, boxes[: len(kept)]) > 0.6).any():
            boxes[len(kept)] = face.box
            kept.append(face)
    return kept
