"""Boxes and similarity transforms. Pixel i covers i to i + 1, so its centre is at i + 0.5."""

import math

import cv2
import numpy as np
from numpy.typing import ArrayLike


def overlap(box: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Shared area as a share of the smaller box, between one x, y, w, h box and one or many."""
    ends = np.minimum(box[:2] + box[2:], others[..., :2] + others[..., 2:])
    shared = np.maximum(0, ends - np.maximum(box[:2], others[..., :2])).prod(-1)
    return shared / np.minimum(box[2:].prod(), others[..., 2:].prod(-1))


def clip_box(box: np.ndarray, width: int, height: int) -> tuple[int, int, int, int]:
    """Whole pixels inside the image."""
    left, right = (min(max(round(x), 0), width) for x in (box[0], box[0] + box[2]))
    top, bottom = (min(max(round(y), 0), height) for y in (box[1], box[1] + box[3]))
    return left, top, right - left, bottom - top


def similarity(source: ArrayLike, target: ArrayLike, scale: float, tilt: float = 0.0) -> np.ndarray:
    """The 2×3 transform that takes one point to another, scales, and levels a line at `tilt` radians."""
    cos, sin = scale * math.cos(tilt), scale * math.sin(tilt)
    linear = np.array([[cos, sin], [-sin, cos]])
    return np.column_stack([linear, np.asarray(target) - linear @ np.asarray(source)])


def then(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Two 2×3 transforms, one after the other, as one."""
    both = second[:, :2] @ first
    both[:, 2] += second[:, 2]
    return both


def warp(image: np.ndarray, transform: np.ndarray, size: tuple[int, int], border: int) -> np.ndarray:
    """`cv2.warpAffine`, which centres pixels on whole numbers, under this module's convention."""
    shifted = transform.copy()
    shifted[:, 2] += transform[:, :2].sum(1) / 2 - 0.5
    return cv2.warpAffine(image, shifted, size, flags=cv2.INTER_LINEAR, borderMode=border)


def turned(image: np.ndarray, degrees: int) -> tuple[np.ndarray, np.ndarray]:
    """The whole image turned anticlockwise, and the transform that does it."""
    if not degrees:
        return image, np.eye(2, 3)
    size, angle = np.array(image.shape[1::-1]), math.radians(degrees)
    width, height = (np.abs(similarity((0, 0), (0, 0), 1, angle)[:, :2]) @ size).round().astype(int).tolist()
    transform = similarity(size / 2, (width / 2, height / 2), 1, angle)
    return warp(image, transform, (width, height), cv2.BORDER_CONSTANT), transform


def footprint(transform: np.ndarray, side: int, image: np.ndarray) -> tuple[int, int, int, int]:
    """The box of the image that a square view through `transform` covers."""
    back = cv2.invertAffineTransform(transform)
    corners = np.array([[0, 0, 1], [side, 0, 1], [0, side, 1], [side, side, 1]]) @ back.T
    return clip_box(np.concatenate([corners.min(0), np.ptp(corners, axis=0)]), *image.shape[1::-1])


def halve(image: np.ndarray) -> np.ndarray:
    """The mean of each 2×2 block. OpenCV does this several times faster than any other averaging."""
    height, width = (side // 2 for side in image.shape[:2])
    return cv2.resize(image[: 2 * height, : 2 * width], (width, height), interpolation=cv2.INTER_AREA)


def resample(image: np.ndarray, transform: np.ndarray, side: int, border: int, samples: int = 4) -> np.ndarray:
    """A square view through `transform`.

    A bare warp aliases, so it is drawn up to `samples` times as large and then averaged. Fewer is faster and softer.
    """
    reduction = 1 / math.hypot(*transform[0, :2])
    x, y, w, h = footprint(transform, side, image) if reduction > samples else (0, 0, 0, 0)
    while reduction > samples and min(w, h) >= 2:
        image = halve(image[y : y + h, x : x + w])
        transform, reduction = transform @ [[2, 0, x], [0, 2, y], [0, 0, 1]], reduction / 2
        x, y, w, h = 0, 0, w // 2, h // 2
    halvings = max(0, math.ceil(math.log2(min(reduction, samples))))
    view = warp(image, transform * 2**halvings, (side << halvings, side << halvings), border)
    for _ in range(halvings):
        view = halve(view)
    return view


def resize(image: np.ndarray, long_side: float) -> np.ndarray:
    """Halved as often as fits, so that the last step, which is bilinear, skips no pixel."""
    width, height = (max(1, round(side * long_side / max(image.shape[:2]))) for side in image.shape[1::-1])
    while image.shape[1] >= 2 * width and image.shape[0] >= 2 * height:
        image = halve(image)
    return image if image.shape[:2] == (height, width) else cv2.resize(image, (width, height))


def shrink(image: np.ndarray, long_side: int) -> np.ndarray:
    """The image itself if it fits, else an averaged copy that does."""
    return resize(image, min(long_side, max(image.shape[:2])))
