"""Ways to spoil one of FER2013's pictures. Each takes the crop and a random state seeded with the crop's id."""

import cv2
import numpy as np
from numpy.random import RandomState  # unlike Generator's, its streams never change between releases

from fer_models.checkpoints.spec import Spec
from fer_models.faces.geometry import similarity, warp

SPEC = Spec()  # the damage is done before any model's own crop is made, so that every model meets the same


def _to_pixels(values: np.ndarray) -> np.ndarray:
    return values.round().clip(0, 255).astype(np.uint8)


def blur(crop: np.ndarray, _: RandomState) -> np.ndarray:
    """Gaussian blur, σ = 1.5 pixels"""
    return cv2.GaussianBlur(crop, (0, 0), 1.5)


def noise(crop: np.ndarray, random: RandomState) -> np.ndarray:
    """Gaussian noise, σ = 15 grey levels"""
    return _to_pixels(crop + random.normal(0, 15, crop.shape))


def dark(crop: np.ndarray, _: RandomState) -> np.ndarray:
    """a quarter of the brightness"""
    return _to_pixels(crop / 4)


def occlusion(crop: np.ndarray, random: RandomState) -> np.ndarray:
    """a black 16×16 square at a random place"""
    (y, x), hidden = random.randint(0, len(crop) - 15, 2), crop.copy()
    hidden[y : y + 16, x : x + 16] = 0
    return hidden


def rotation(crop: np.ndarray, random: RandomState) -> np.ndarray:
    """a turn of 25° to the left or right"""
    centre = np.divide(crop.shape, 2)
    turn = similarity(centre, centre, 1, np.radians(25) * random.choice((-1, 1)))
    return warp(crop, turn, crop.shape, cv2.BORDER_REPLICATE)
