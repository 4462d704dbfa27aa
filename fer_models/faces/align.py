"""The one crop convention: 48×48, grey, eyes level, framed as FER2013 frames a face."""

from collections.abc import Iterable

import cv2
import numpy as np

from fer_models.faces.detect import Detection
from fer_models.faces.geometry import resample, similarity
from fer_models.faces.read import Picture, read_image, to_uint8

SIDE = 48
# Where `Detector.confirm` puts its box on FER2013's validation images, as medians: its centre, and √(w·h).
BOX_CENTRE, BOX_SIZE = (24.0, 24.5), 42.3


def to_crop(face: Detection) -> np.ndarray:
    """The transform from the photo to the face's crop."""
    return similarity(face.centre, BOX_CENTRE, BOX_SIZE / face.size, face.tilt)


def cut(rgb: np.ndarray, transform: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(resample(rgb, transform, SIDE, cv2.BORDER_REPLICATE), cv2.COLOR_RGB2GRAY)


def ready_cut(picture: Picture) -> np.ndarray:
    """The crop of a picture that is already only a face."""
    grey = cv2.cvtColor(read_image(picture), cv2.COLOR_RGB2GRAY)
    shrinking = min(grey.shape) >= SIDE
    return cv2.resize(grey, (SIDE, SIDE), interpolation=cv2.INTER_AREA if shrinking else cv2.INTER_CUBIC)


def ready_cut_batch(crops: Picture | Iterable[Picture]) -> np.ndarray:
    """(N, 48, 48) uint8 from one ready-cut face or many."""
    if isinstance(crops, np.ndarray) and crops.size:
        if crops.shape[1:] in ((SIDE, SIDE), (1, SIDE, SIDE)):
            return to_uint8(crops, "The array").reshape(-1, SIDE, SIDE)
        if crops.ndim < 3 or (crops.ndim == 3 and crops.shape[2] <= 4):
            crops = [crops]
    elif isinstance(crops, str | bytes | bytearray) or not isinstance(crops, Iterable):
        crops = [crops]
    return np.array([ready_cut(crop) for crop in crops], np.uint8).reshape(-1, SIDE, SIDE)
