"""The `fer` package on whole photos, with its defaults, for `fer-zoo bench --fer-python`."""

import time

import cv2
import numpy as np
from fer.fer import FER

cv2.setNumThreads(1)
recogniser = FER()


def timed(photos: np.ndarray) -> tuple[float, int]:
    """Milliseconds for them all, and the faces found."""
    bgr = np.ascontiguousarray(photos[..., ::-1])
    started = time.perf_counter()
    faces = sum(len(recogniser.detect_emotions(photo)) for photo in bgr)
    return 1000 * (time.perf_counter() - started), faces
