"""When a stream's whole frame is searched. In between, faces are looked for only where they are expected."""

import math

import cv2
import numpy as np

SCAN_EVERY = 8  # frames
SCAN_AFTER = 0.3  # seconds, where frames come slowly
# A cut, or someone who steps out: this share of the frame changes, and this many times more than a frame before.
SUDDEN, JUMP = 0.005, 3
CUT = 0.3  # this share is sudden whatever came before, as in a run of slides
CHANGED = 30  # grey levels


class Pace:
    def __init__(self) -> None:
        self._frames, self._scanned = 0, -math.inf
        self._thumbnail: np.ndarray | None = None
        self._change = 0.0

    def is_due(self, rgb: np.ndarray, seconds: float) -> bool:
        """Call it once for each frame."""
        thumbnail = cv2.cvtColor(cv2.resize(rgb, (64, 48)), cv2.COLOR_RGB2GRAY)
        before = thumbnail if self._thumbnail is None else self._thumbnail
        change = int(np.count_nonzero(cv2.absdiff(thumbnail, before) > CHANGED)) / thumbnail.size
        sudden = change > min(SUDDEN + JUMP * self._change, CUT)
        self._thumbnail, self._change, self._frames = thumbnail, change, self._frames + 1
        return sudden or self._frames >= SCAN_EVERY or seconds - self._scanned >= SCAN_AFTER

    def scanned(self, seconds: float) -> None:
        self._frames, self._scanned = 0, seconds
