"""Lighting away an expression's folds, while pores, freckles, hair and glasses stay."""

from collections.abc import Mapping
from functools import cache

import cv2
import numpy as np

from fer_models.faces import points as at
from fer_models.faces.neutral.shape import BROWS, LOWER_OUTER, NOSE, UPPER_OUTER, fitted
from fer_models.faces.neutral.view import UNIT, blur, depth_in, grey, hull, pixel_grid, ramp, sampled, whole_pixels

# The chart is a picture of the usual face from the front: its corner in the head's frame, its scale and its size.
CHART_CORNER, CHART_UNIT, CHART_SIZE = np.array([-1, -0.75], np.float32), 64, (128, 144)
# Where folds form: a line on one half of the face, its radius, how much of the relief there is taken out, and the
# expressions for which that differs.
FOLDS: tuple[tuple[list[tuple[float, float]], float, float, dict[str, float]], ...] = (
    ([(0.34, 0.46), (0.41, 0.62), (0.42, 0.8), (0.34, 1.02)], 0.22, 0.85, {"happy": 0.95, "surprise": 0.7}),  # cheek
    ([(0.15, 0.58), (0.3, 0.65)], 0.08, 0.7, {}),  # above the lip
    ([(0, 1.02), (0.25, 0.98)], 0.15, 0.75, {"happy": 0.5}),  # chin
    ([(0.27, 0.17), (0.45, 0.2), (0.6, 0.12), (0.63, 0.02)], 0.1, 0.6, {"surprise": 0}),  # around the eye
    ([(0.04, -0.36), (0.03, -0.08)], 0.13, 0.95, {"happy": 0, "surprise": 0.4, "contempt": 0}),  # frown
    ([(0, 0), (0.1, 0.12)], 0.1, 0, {"angry": 0.6, "disgust": 0.85}),  # the nose's bridge
    ([(0, -0.45), (0.4, -0.43)], 0.17, 0.85, {"happy": 0, "contempt": 0}),  # forehead
)
# How far the evening out reaches. It is less across than down, so that light from one side stays.
NEAR, FAR = 0.09 * UNIT, (0.15 * UNIT, 0.28 * UNIT)


def glasses(light: np.ndarray, points: np.ndarray) -> float:
    """From 0 to 1, by how sharp a level line crosses the root of the nose."""
    x, y = whole_pixels(points[at.MIDDLE[1]])
    root = grey(light[y - 12 : y + 23, x - 6 : x + 7]).mean(1)
    return float(ramp(np.abs(root[3:] - root[:-3]).max(), 0.14, 0.26))


def relit(
    light: np.ndarray, usual: np.ndarray, points: np.ndarray, shares: Mapping[str, float], framed: float
) -> np.ndarray:
    """Where the expressions fold the skin, its relief gives way to the usual face's. `framed` is from `glasses`."""
    amounts = [sum(share * own.get(name, most) for name, share in shares.items()) for *_, most, own in FOLDS]
    zones = (_zones() * np.array(amounts, np.float32)[:, None, None]).max(0)
    height = CHART_CORNER[1] + (np.arange(CHART_SIZE[1], dtype=np.float32)[:, None] + 0.5) / CHART_UNIT
    zones *= 1 - framed * ramp(height, -0.26, -0.16) * ramp(height, 0.46, 0.34)
    on_chart = cv2.transform(usual, np.c_[CHART_UNIT * np.eye(2), -CHART_UNIT * CHART_CORNER - 0.5])
    zone, shading = sampled(zones, on_chart), 0.6 * sampled(fitted()["shading"], on_chart)

    plain = grey(light)
    bare, lines = _bare(points, plain.shape[::-1]), _along_lines(plain)
    skin = bare * (1 - _foreign(plain, lines, bare, usual))
    relief = lines - shading
    # Folds are shadows, so the level that they are raised to is taken mostly from the skin between them.
    lit = skin * (0.25 + ramp(relief - _mean(relief, skin, NEAR), -0.12, 0))
    level = _mean(relief, lit, NEAR)
    # The bulge of a cheek casts a far broader shadow. Nearer to the mouth, a broad darkness is stubble.
    cheek = ramp(np.abs(usual[..., 0]), 0.15, 0.3) * ramp(usual[..., 1], 1.05, 0.8)
    brighter = level + cheek * (_mean(relief, lit, *FAR) - level).clip(-0.2, 0.25) - relief
    brighter -= 0.75 * (plain - lines) * ramp(blur(np.abs(brighter), 2), 0.06, 0.2)  # a deep fold's grain is not pores
    # The cheekbones' shine belongs to the light, not to the expression.
    brighter = np.maximum(brighter, brighter * (0.5 + 0.5 * ramp(np.abs(usual[..., 1] - 0.2), 0.2, 0.4)))
    tints = [blur(channel - plain, 1.5) for channel in cv2.split(light)]
    return light + cv2.merge([(brighter + _mean(tint, lit, 1.3 * NEAR) - tint) * zone * skin for tint in tints])


def _mean(image: np.ndarray, weights: np.ndarray, *sigmas: float) -> np.ndarray:
    """A blur that draws only on what has weight."""
    weights = weights + 1e-4
    return blur(image * weights, *sigmas) / blur(weights, *sigmas)


@cache
def _zones() -> np.ndarray:
    zones = []
    for line, radius, *_ in FOLDS:
        halves = [whole_pixels((np.array(line) * (side, 1) - CHART_CORNER) * CHART_UNIT) for side in (-1, 1)]
        drawn = cv2.polylines(np.ones(CHART_SIZE[::-1], np.uint8), halves, False, 0)
        zones.append(ramp(cv2.distanceTransform(drawn, cv2.DIST_L2, 5) / CHART_UNIT, 1.35 * radius, 0.65 * radius))
    return np.array(zones)


def _bare(points: np.ndarray, size: tuple[int, ...]) -> np.ndarray:
    """1 on the skin, and 0 on the features and near the outline."""
    free, lips = np.ones(size[::-1], np.uint8), np.r_[UPPER_OUTER[1:-1], LOWER_OUTER]
    for part, pen in ((lips, 1), (at.LEFT_EYE, 8), (at.RIGHT_EYE, 8), (BROWS[0], 5), (BROWS[1], 5)):
        polygon = [whole_pixels(hull(points[part]))]
        cv2.polylines(cv2.fillPoly(free, polygon, 0), polygon, True, 0, pen)
    within = ramp(depth_in(hull(points), size), 0.03 * UNIT, 0.14 * UNIT)
    # A fold starts right beside the nose, so a sharp edge to the nose's guard would leave a spot of it.
    nose = ramp(blur(depth_in(hull(points[NOSE]), size).clip(0, 1), 5), 0.65, 0.05)
    return within * nose * ramp(cv2.distanceTransform(free, cv2.DIST_L2, 5), 0, 0.04 * UNIT)


def _along_lines(plain: np.ndarray) -> np.ndarray:
    """Smoothed along whatever lines it has. Creases survive that; pores and moles don't."""
    dx, dy = (cv2.Sobel(blur(plain, 1), -1, *order) for order in ((1, 0), (0, 1)))
    angle = cv2.phase(blur(dy * dy - dx * dx, 4), blur(-2 * dx * dy, 4)) / 2
    way, here = cv2.merge([np.cos(angle), np.sin(angle)]), pixel_grid(*plain.shape[::-1])
    smooth = (plain + sampled(plain, here + 1.5 * way) + sampled(plain, here - 1.5 * way)) / 3
    ahead, behind = sampled(smooth, here + 4.5 * way), sampled(smooth, here - 4.5 * way)
    return np.maximum(np.minimum(ahead, behind), np.minimum(np.maximum(ahead, behind), smooth))  # their median


def _foreign(plain: np.ndarray, lines: np.ndarray, bare: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """1 on hair, frames and the like, which are rough, or far darker than the skin around them."""
    x, y = np.abs(usual[..., 0]), usual[..., 1]

    def level(left: float, right: float, top: float, bottom: float) -> float:
        patch = plain[(x > left) & (x < right) & (y > top) & (y < bottom)]
        return float(np.median(patch if patch.size else plain))

    beard = ramp(min(level(0, 0.2, 0.56, 0.64), level(0, 0.25, 1.05, 1.2)) - level(0.25, 0.5, 0.2, 0.4), -0.3, -0.6)
    around = _mean(plain, bare, 0.15 * UNIT)
    around = _mean(plain, bare * ramp(plain - around, -0.3, 0), 0.15 * UNIT)
    fold = 0.6 * (1 - beard) * ramp(y, 0.3, 0.45)  # on a shaven face, what is dark beside the mouth is a fold
    dark = ramp(blur(plain, 1.5) - around + fold, -0.45, -0.85)
    rough = ramp(blur(np.abs(plain - lines), 6), 0.05, 0.1)
    moustache = 0.7 * beard * ramp(x, 0.4, 0.3) * ramp(np.abs(y - 0.64), 0.2, 0.1)
    return blur(cv2.dilate(np.maximum(np.maximum(dark, rough), moustache), np.ones((5, 5))), 2)
