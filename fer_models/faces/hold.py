"""Following a face that has only shifted since the detector saw it, which costs far less than another look."""

from dataclasses import replace

import cv2
import numpy as np

from fer_models.faces.detect import Detection
from fer_models.faces.geometry import halve, similarity, warp

FACE, REACH = 32, 4  # pixels of the view that a face takes, and by how many it is looked for on each side
UNLIKE = 0.02  # the share of the face's variance that may change; a turn, a blink or a word changes more


class Hold:
    """A face's pixels as the detector saw them. Each frame is compared with those, so errors don't add up."""

    def __init__(self, rgb: np.ndarray, face: Detection) -> None:
        self._face, self._pixels = face, _view(rgb, face, FACE)
        self._most = UNLIKE * float(self._pixels.var()) * self._pixels.size

    def find(self, rgb: np.ndarray, near: Detection) -> Detection | None:
        """The same face moved to where those pixels now are, unless they have changed."""
        misfit = cv2.matchTemplate(_view(rgb, near, FACE + 2 * REACH), self._pixels, cv2.TM_SQDIFF)
        x, y = cv2.minMaxLoc(misfit)[2]
        if not (0 < x < 2 * REACH and 0 < y < 2 * REACH):
            return None
        shift = np.array([x + _lowest(*misfit[y, x - 1 : x + 2]), y + _lowest(*misfit[y - 1 : y + 2, x])]) - REACH
        shift = near.centre - self._face.centre + shift * self._face.size / FACE
        points = None if self._face.landmarks is None else self._face.landmarks + shift
        moved = replace(self._face, box=self._face.box + np.append(shift, (0, 0)), landmarks=points)
        return moved if cv2.norm(_view(rgb, moved, FACE), self._pixels, cv2.NORM_L2SQR) < self._most else None


def _view(rgb: np.ndarray, face: Detection, side: int) -> np.ndarray:
    view = warp(rgb, similarity(face.centre, (side, side), 2 * FACE / face.size), (2 * side,) * 2, cv2.BORDER_REPLICATE)
    return halve(cv2.cvtColor(view, cv2.COLOR_RGB2GRAY))


def _lowest(before: float, at: float, after: float) -> float:
    """Where a parabola through three values is lowest, from the middle one."""
    return float((before - after) / (2 * (before - 2 * at + after) + 1e-6))
