"""Finding faces of any size.

YuNet sees faces of about 10 to 300 pixels. So the photo is scanned at a few sizes, and each candidate is
then looked at again at one standard size, which drops false ones and makes the landmarks independent of
the photo's resolution.
"""

import math
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np

from fer_models.faces.geometry import overlap, resample, resize, similarity
from fer_models.faces.yunet import YuNet

FINEST, COARSEST, STEP = 1536, 256, 4  # long side of the scans, and the ratio between them
# A scan's tiniest faces score low. Following up faint ones finds as many at 3/4 of the size, for half the work.
SCANNED, CANDIDATE, FAINT, TINY = 0.75, 0.5, 0.1, 16
TILE, TILE_OVERLAP = 832, 64  # large scans go in tiles, to bound memory
WINDOW, FACE_IN_WINDOW = 128, 72  # the second look
CONFIRMED = 0.7  # the score that a face needs there
LOOKS = 3
SIZE_STEP, PLACE_STEP, TILT_STEP = 2 ** (1 / 3), 1 / 4, math.radians(10)  # between windows; places are in face sizes
UNDERRATED = 2.5  # YuNet sees about this many times less of a tilt than there is
# Eyes are about as far from each other as from the mouth. In that unit, the nose's tip is this far below the eyes
# (the median on FER2013) and in front of them.
NOSE_HEIGHT, NOSE_DEPTH = 0.6, 0.5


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

    def scaled(self, factor: float) -> "Detection":
        return Detection(self.box * factor, None if self.landmarks is None else self.landmarks * factor, self.score)

    @property
    def tilt(self) -> float:
        """Of the line through the eyes, in radians."""
        dx, dy = (1, 0) if self.landmarks is None else self.landmarks[1] - self.landmarks[0]
        return math.atan2(dy, dx)

    @property
    def pose(self) -> tuple[float, float, float]:
        """Yaw, pitch and roll in degrees, from how far the nose's tip is seen from its place on a frontal face."""
        assert self.landmarks is not None
        left_eye, right_eye, nose, left_lip, right_lip = (complex(*point) for point in self.landmarks.tolist())
        eyes = (left_eye + right_eye) / 2
        across, down = right_eye - left_eye, (left_lip + right_lip) / 2 - eyes
        # The eyes and the mouth span the face's plane. Here the tip is `aside` times `across` plus `low` times `down`.
        tip, area = (nose - eyes).conjugate(), (across.conjugate() * down).imag or 1e-9
        aside, low = (tip * down).imag / area, -(tip * across).imag / area
        yaw = math.atan(aside / NOSE_DEPTH)
        pitch = math.atan((NOSE_HEIGHT - low) * math.cos(yaw) / NOSE_DEPTH)
        return math.degrees(yaw), math.degrees(pitch), math.degrees(self.tilt)


class Detector:
    """Safe to share between threads."""

    def __init__(self, threads: int | None = None) -> None:
        self._pass = YuNet(threads)
        self.name = self._pass.name

    def detect(self, rgb: np.ndarray, finest: int = FINEST) -> list[Detection]:
        """Every face, from left to right."""
        return self.confirm_all(rgb, self.candidates(rgb, finest))

    def candidates(self, rgb: np.ndarray, finest: int = FINEST, scale: int = 1) -> list[Detection]:
        """Where faces may be. `rgb` has been reduced by `scale` already."""
        side = np.clip(SCANNED * scale * max(rgb.shape[:2]), min(max(rgb.shape[:2]), 2 * WINDOW), finest)
        return distinct(list(self._scan(rgb, max(side, WINDOW))))

    def confirm_all(self, rgb: np.ndarray, candidates: list[Detection]) -> list[Detection]:
        faces = [face for candidate in candidates if (face := self.confirm(rgb, candidate))]
        return sorted(distinct(faces), key=lambda face: tuple(face.centre))

    def confirm(self, rgb: np.ndarray, guess: Detection) -> Detection | None:
        """The face at about this place, if there is one."""
        found, tried = None, [_window_for(guess, guess.tilt)]
        for _ in range(LOOKS):  # look again until the face is level and in the middle
            x, y, size, tilt = tried[-1]
            to_window = similarity((x, y), (WINDOW / 2, WINDOW / 2), FACE_IN_WINDOW / size, tilt)
            window = resample(rgb, to_window, WINDOW, cv2.BORDER_CONSTANT, samples=2)
            seen = self._look(window, cv2.invertAffineTransform(to_window), CONFIRMED)
            near = [face for face in seen if overlap(face.box, guess.box) > 0.4]
            if not near:
                break
            found = guess = near[np.argmin([math.dist(face.centre, guess.centre) for face in near])]
            if (better := _window_for(found, tilt + UNDERRATED * (found.tilt - tilt))) in tried:
                break
            tried.append(better)
        return found

    def _look(self, rgb: np.ndarray, to_photo: np.ndarray, lowest: float) -> list[Detection]:
        """One pass over a view of the photo, with the results in the photo's own pixels."""
        linear, origin, faces = to_photo[:, :2], to_photo[:, 2], []
        for row in self._pass(rgb, lowest):
            centre, size = linear @ (row[:2] + row[2:4] / 2) + origin, row[2:4] * np.hypot(*linear)
            if size.min() > 0 and (row[14] > CANDIDATE or row[2] < TINY):
                landmarks = row[4:14].reshape(5, 2) @ linear.T + origin
                faces.append(Detection(np.concatenate([centre - size / 2, size]), landmarks, float(row[14])))
        return faces

    def _scan(self, rgb: np.ndarray, side: float) -> Iterator[Detection]:
        full, lowest = np.array(rgb.shape[1::-1]), FAINT
        while True:
            rgb = resize(rgb, side)
            size = rgb.shape[1::-1]
            scale = full / size
            for top, bottom in _tiles(size[1]):
                for left, right in _tiles(size[0]):
                    to_photo = np.column_stack([np.diag(scale), (left, top) * scale])
                    yield from self._look(rgb[top:bottom, left:right], to_photo, lowest)
            if side <= COARSEST:
                return
            side, lowest = max(side / STEP, WINDOW), CANDIDATE


_loaded, _loading = cache(Detector), threading.Lock()


def shared_detector(threads: int | None) -> Detector:
    with _loading:  # or each of several threads would fetch and load its own
        return _loaded(threads)


def _window_for(face: Detection, tilt: float) -> tuple[float, float, float, float]:
    """The nearest x, y, size and tilt on a fixed grid, so that slightly different guesses end in the same answer."""
    size = SIZE_STEP ** round(math.log(face.size, SIZE_STEP))
    x, y = (round(place / (PLACE_STEP * size)) * PLACE_STEP * size for place in face.centre.tolist())
    return x, y, size, round(tilt / TILT_STEP) * TILT_STEP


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
