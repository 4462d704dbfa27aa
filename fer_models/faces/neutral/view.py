"""The level view of a face, always at one scale, in which the work is done; and the masks drawn on it."""

import cv2
import numpy as np
from numpy.typing import ArrayLike

from fer_models.faces import points as at
from fer_models.faces.neutral.shape import CORNERS

UNIT = 128  # the view's pixels between the outer eye corners, seen from the front
BLACK = 12  # added before the logarithm, which would otherwise magnify the noise in shadows


def to_light(rgb: np.ndarray) -> np.ndarray:
    """Log brightness, in which a shadow is as deep on dark skin as on fair."""
    return np.log(np.maximum(rgb, 0, dtype=np.float32) + BLACK)


def grey(light: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(light, cv2.COLOR_RGB2GRAY)


def ramp(value: ArrayLike, start: float, end: float) -> np.ndarray:
    """From 0 at `start` to 1 at `end`, with no kink."""
    share = np.clip((np.asarray(value, np.float32) - start) / (end - start), 0, 1)
    return share * share * (3 - 2 * share)


def blur(image: np.ndarray, across: float, down: float | None = None) -> np.ndarray:
    """Gaussian. A wide one is worked out on a smaller copy."""
    down, step = down or across, 1 if across < 4 else 4 if across < 16 else 8
    if step == 1:
        return cv2.GaussianBlur(image, (2 * round(2.5 * across) + 1, 2 * round(2.5 * down) + 1), across, sigmaY=down)
    small = cv2.resize(image, None, fx=1 / step, fy=1 / step, interpolation=cv2.INTER_AREA)
    return cv2.resize(cv2.GaussianBlur(small, (0, 0), across / step, sigmaY=down / step), image.shape[1::-1])


def pixel_grid(width: int, height: int) -> np.ndarray:
    """(height, width, 2): each pixel's column and row."""
    return cv2.merge(np.meshgrid(np.arange(width, dtype=np.float32), np.arange(height, dtype=np.float32)))


def sampled(image: np.ndarray, places: np.ndarray, kind: int = cv2.INTER_LINEAR) -> np.ndarray:
    """At these columns and rows, which need not be whole."""
    return cv2.remap(image, places.astype(np.float32, copy=False), None, kind, borderMode=cv2.BORDER_REPLICATE)  # type: ignore[call-overload]


def hull(points: np.ndarray) -> np.ndarray:
    return cv2.convexHull(points.astype(np.float32))[:, 0]


def whole_pixels(points: np.ndarray) -> np.ndarray:
    return np.floor(points).astype(np.int32)


def depth_in(polygon: np.ndarray, size: tuple[int, ...]) -> np.ndarray:
    """How far inside it each pixel is; 0 outside."""
    mask = cv2.fillPoly(np.zeros(size[::-1], np.uint8), [whole_pixels(polygon)], 1)
    return cv2.distanceTransform(mask, cv2.DIST_L2, 5)


def around_mouth(points: np.ndarray) -> tuple[slice, slice]:
    x, y, w, h = cv2.boundingRect(points[at.OUTER_LIPS].astype(np.float32))
    return np.s_[max(0, y - 18) : y + h + 18, max(0, x - 18) : x + w + 18]


def edge(points: np.ndarray, lip: np.ndarray, x: np.ndarray) -> np.ndarray:
    """The height of a lip's edge at each x. Past the corners it runs on level."""
    along = points[np.r_[CORNERS[0], lip, CORNERS[1]]]
    close = np.linspace(-2, 2, 5)  # rounds the bends
    return np.interp(x[..., None] + close, np.maximum.accumulate(along[:, 0]), along[:, 1]).mean(-1, np.float32)
