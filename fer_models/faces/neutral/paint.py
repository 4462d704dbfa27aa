"""Carrying the movement and the change of light from the view to the photo, at the photo's own resolution."""

import itertools
import math

import cv2
import numpy as np

from fer_models.faces.geometry import clip_box, warp
from fer_models.faces.neutral.flow import Flow
from fer_models.faces.neutral.view import blur, grey, pixel_grid, ramp, sampled

TILE = 192  # small enough to stay in the processor's cache, and to skip what does not change
COARSE = 0.7  # photo pixels to one of the view's, under which the new line of the lips would alias too
SHARP = 4  # and up to which sampling is cubic. Larger faces have no detail that fine


def moved(view: np.ndarray, field: Flow) -> np.ndarray:
    """The view after the movement."""
    grid, cover = pixel_grid(*view.shape[1::-1]), (field.depth + 0.5).clip(0, 1)
    lower, upper = (sampled(view, grid + sheet, cv2.INTER_CUBIC) for sheet in (field.lower, field.upper))
    return cv2.blendLinear(lower, upper, cover, 1 - cover)


def paint(rgb: np.ndarray, to_view: np.ndarray, field: Flow, change: np.ndarray, wanted: np.ndarray) -> None:
    """Move the photo's pixels, in place, and add the `change` of light, which makes the view the `wanted` one."""
    back = cv2.invertAffineTransform(to_view)
    scale, size = math.hypot(*back[0, :2]), change.shape[1::-1]
    left, top, width, height = _box(back, size, rgb)
    target = rgb[top : top + height, left : left + width]
    source, grid = target.copy(), pixel_grid(TILE, TILE)
    sheets = [cv2.transform(sheet, back[:, :2]) for sheet in (field.upper, field.lower)]
    # Where a crease or a tooth was taken out, the photo's own pixels would keep its outline, so the view is used.
    now = grey(wanted).astype(np.float32)
    had, has = (np.abs(image - blur(image, 1.5)) for image in (now - grey(change), now))
    erased = ramp(blur((np.abs(had - has) if scale < COARSE else (had - has).clip(0)) / (now + 30), 1.2), 0.012, 0.035)
    if scale < COARSE:
        wanted, erased = blur(wanted, 0.17 / scale), (2 * blur(erased, 0.5 / scale)).clip(0, 1)
    kind = cv2.INTER_CUBIC if scale < SHARP else cv2.INTER_LINEAR

    for y, x in itertools.product(range(0, height, TILE), range(0, width, TILE)):
        tile = target[y : y + TILE, x : x + TILE]
        shape, onto = tile.shape[1::-1], back - [[0, 0, left + x], [0, 0, top + y]]
        u, v, w, h = _box(cv2.invertAffineTransform(onto), shape, change)
        part = np.s_[v : v + h, u : u + w]
        if not w * h:
            continue
        sides = [sheet for sheet, way in zip(sheets, (-1, 1), strict=True) if (way * field.depth[part]).max() > -2]
        if any(sheet[part].any() for sheet in sides):
            here = cv2.add(grid[: shape[1], : shape[0]], (x, y, 0, 0))  # type: ignore[call-overload]
            layers = [sampled(source, here + warp(sheet, onto, shape, cv2.BORDER_REPLICATE), kind) for sheet in sides]
            if len(layers) == 2:
                cover = (warp(field.depth, onto, shape, cv2.BORDER_REPLICATE) * scale + 0.5).clip(0, 1)
                layers[0] = cv2.blendLinear(layers[0], layers[1], 1 - cover, cover)
            tile[:] = layers[0]
        if np.abs(change[part]).max() > 0.5:
            tile[:] = cv2.add(tile, warp(change, onto, shape, cv2.BORDER_REPLICATE), dtype=cv2.CV_8U)
        if erased[part].any():
            share = warp(erased, onto, shape, cv2.BORDER_REPLICATE)
            tile[:] = cv2.blendLinear(tile, warp(wanted, onto, shape, cv2.BORDER_REPLICATE), 1 - share, share)


def _box(transform: np.ndarray, size: tuple[int, ...], image: np.ndarray) -> tuple[int, int, int, int]:
    """The part of the image into which `transform` takes a picture of this size, and a pixel more."""
    middle, reach = transform @ (size[0] / 2, size[1] / 2, 1), np.abs(transform[:, :2]) @ size / 2 + 1
    return clip_box(np.concatenate([middle - reach, 2 * reach]), *image.shape[1::-1])
