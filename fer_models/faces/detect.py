"""Finding faces of any size.

YuNet sees faces of about 10 to 300 pixels. So the photo is scanned at a few sizes, and the mesh network then looks at
each candidate at one standard size, which drops false ones and makes the points independent of the photo's resolution.
"""

import math
import threading
from collections.abc import Iterable, Iterator
from functools import cache

import cv2
import numpy as np

from fer_models.faces.detection import Detection, distinct
from fer_models.faces.geometry import overlap, resample, resize, similarity, turned
from fer_models.faces.mesh import Mesher
from fer_models.faces.turns import SEEN, TURNS, at_any_roll, turn_of
from fer_models.faces.yunet import YuNet

FINEST, COARSEST, STEP, SMALLEST = 1536, 256, 4, 128  # long sides of the scans, and the ratio between them
# A scan's tiniest faces score low. Following up faint ones finds as many at 3/4 of the size, for half the work.
SCANNED, CANDIDATE, FAINT, TINY = 0.75, 0.5, 0.1, 16
TILE, TILE_OVERLAP = 832, 64  # large scans go in tiles, to bound memory
SURE = 0.99  # the score from the mesh network that settles it
PLAIN = 0.8  # and that from YuNet at which a face that the mesh network can't read is still considered
AGAIN, CONFIRMED = 72, 0.7  # the size at which YuNet is shown a face again, and the score that it must give


class Detector:
    """Safe to share between threads."""

    def __init__(self, threads: int | None = None) -> None:
        self._pass, self.mesher = YuNet(threads), Mesher()
        self.name = self._pass.name

    def detect(self, rgb: np.ndarray, finest: int = FINEST, turns: Iterable[int] = TURNS) -> list[Detection]:
        """Every face, from left to right."""
        return at_any_roll(lambda turn: self.confirm_all(rgb, self.candidates(rgb, finest, turn=turn)), turns)

    def candidates(self, rgb: np.ndarray, finest: int = FINEST, scale: int = 1, turn: int = 0) -> list[Detection]:
        """Where faces may be that are rolled about `turn` degrees clockwise. `rgb` is reduced by `scale` already."""
        side = min(max(SCANNED * scale * max(rgb.shape[:2]), min(max(rgb.shape[:2]), COARSEST)), finest)
        return distinct(list(self._scan(rgb, max(side, SMALLEST), turn)))

    def confirm_all(self, rgb: np.ndarray, candidates: list[Detection]) -> list[Detection]:
        return distinct([face for candidate in candidates if (face := self.confirm(rgb, candidate))])

    def confirm(self, rgb: np.ndarray, guess: Detection) -> Detection | None:
        """The face at about this place, if there is one."""
        proposed = guess.mesh is None and guess.landmarks is not None  # by YuNet, and not by a user or an earlier frame
        face = self.mesher.settle(rgb, guess, insist=proposed and guess.score > PLAIN)
        if not face or overlap(face.box, guess.box) < 0.4:
            return None
        # The mesh network has seen few profiles and no real scenery. Where one network is in doubt, the other must not
        # be, and YuNet is asked again.
        faint = proposed and guess.score <= CANDIDATE
        if face.score > SURE:
            return face if not faint or self._seen_again(rgb, face) else None
        agreed = not faint and abs(math.remainder(face.tilt - guess.tilt, math.tau)) < math.radians(SEEN)
        return face if agreed and any(self._seen_again(rgb, place) for place in (face, guess)) else None

    def _seen_again(self, rgb: np.ndarray, face: Detection) -> bool:
        to_window = similarity(face.centre, (SMALLEST / 2,) * 2, AGAIN / face.size, math.radians(turn_of(face)))
        window = resample(rgb, to_window, SMALLEST, cv2.BORDER_CONSTANT, samples=2)
        seen = self._look(window, cv2.invertAffineTransform(to_window), CONFIRMED)
        return any(overlap(other.box, face.box) > 0.4 for other in seen)

    def _look(self, rgb: np.ndarray, to_photo: np.ndarray, lowest: float) -> list[Detection]:
        """One pass over a view of the photo, with the results in the photo's own pixels."""
        linear, origin, faces = to_photo[:, :2], to_photo[:, 2], []
        for row in self._pass(rgb, lowest):
            centre, size = linear @ (row[:2] + row[2:4] / 2) + origin, row[2:4] * np.hypot(*linear)
            if size.min() > 0 and (row[14] > CANDIDATE or row[2] < TINY):
                landmarks = row[4:14].reshape(5, 2) @ linear.T + origin
                faces.append(Detection(np.concatenate([centre - size / 2, size]), landmarks, float(row[14])))
        return faces

    def _scan(self, rgb: np.ndarray, side: float, turn: int) -> Iterator[Detection]:
        full, lowest = np.array(rgb.shape[1::-1]), FAINT
        while True:
            rgb = resize(rgb, side)
            view, to_view = turned(rgb, turn)
            to_photo = cv2.invertAffineTransform(to_view) * (full / rgb.shape[1::-1])[:, None]
            for top, bottom in _tiles(view.shape[0]):
                for left, right in _tiles(view.shape[1]):
                    from_tile = np.column_stack([to_photo[:, :2], to_photo @ (left, top, 1)])
                    yield from self._look(view[top:bottom, left:right], from_tile, lowest)
            if side <= COARSEST:
                return
            side, lowest = max(side / STEP, SMALLEST), CANDIDATE


_loaded, _loading = cache(Detector), threading.Lock()


def shared_detector(threads: int | None) -> Detector:
    with _loading:  # or each of several threads would fetch and load its own
        return _loaded(threads)


def _tiles(length: int) -> list[tuple[int, int]]:
    count = max(1, math.ceil((length - TILE_OVERLAP) / (TILE - TILE_OVERLAP)))
    step = math.ceil((length - TILE_OVERLAP) / count)
    return [(i * step, (i + 1) * step + TILE_OVERLAP) for i in range(count)]
