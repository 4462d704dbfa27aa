"""Shading lips that have just met. An open mouth has no line between them, and its upper lip catches the light."""

import cv2
import numpy as np

from fer_models.faces import points as at
from fer_models.faces.neutral.shape import CORNERS, LOWER_INNER, LOWER_OUTER, UPPER_INNER, UPPER_OUTER
from fer_models.faces.neutral.view import around_mouth, blur, edge, grey, ramp

SHADOW = np.array([0.88, 1.08, 1.04], np.float32)  # flesh in shade is redder


def softness(light: np.ndarray, points: np.ndarray) -> float:
    """The blur of the face's sharpest edges, in the view's pixels, from how little more blur flattens them."""
    x, y, w, h = cv2.boundingRect(np.delete(points, at.OUTLINE, 0).astype(np.float32))
    plain = np.exp(grey(light[y : y + h, x : x + w]))
    sharp, soft = (
        np.quantile(cv2.magnitude(cv2.Sobel(image, -1, 1, 0), cv2.Sobel(image, -1, 0, 1)), 0.99) + 1e-3
        for image in (plain, blur(plain, 1.5))
    )
    return float(np.clip(1.5 / np.sqrt(max((sharp / soft) ** 2 - 1, 0.1)) - 0.5, 0.5, 3))


def _contrast(light: np.ndarray, points: np.ndarray) -> float:
    """1 if the eyes are as much darker than the skin as in a crisp photo; less in a washed-out one."""
    x, y, w, h = cv2.boundingRect(points[np.r_[at.LEFT_EYE, at.RIGHT_EYE]].astype(np.float32))
    darkest, skin = np.quantile(grey(light[y : y + h + 20, x : x + w]), (0.02, 0.7))
    return float(np.clip((skin - darkest) / 1.2, 0.4, 1))


def sealed(light: np.ndarray, points: np.ndarray, shut: float, parted: float, soft: float) -> np.ndarray:
    """With no glint of teeth left, the upper lip in shade, and a line as `soft` as the rest of the photo.

    `shut` and `parted` run from 0 to 1: whether the lips meet now, and whether they were apart before.
    """
    part = around_mouth(points)
    y, x = (np.arange(side, dtype=np.float32)[span] + 0.5 for side, span in zip(light.shape[:2], part, strict=True))
    left, right = points[CORNERS, 0].tolist()
    seam = (edge(points, UPPER_INNER, x) + edge(points, LOWER_INNER, x)) / 2
    below, aside = y[:, None] - seam, np.abs(2 * x - left - right) / max(1, right - left)
    up = -below / (seam - edge(points, UPPER_OUTER, x)).clip(2)  # 1 at each lip's outer edge
    down = below / (edge(points, LOWER_OUTER, x) - seam).clip(2)

    mouth = light[part]
    glints = cv2.morphologyEx(mouth, cv2.MORPH_TOPHAT, np.ones((7, 1)))
    near = ramp(np.abs(below), 5 + soft, 2) * ramp(aside, 1.05, 0.9)
    mouth = mouth - (near * ramp(blur(grey(glints), 0.7), 0.02, 0.08))[..., None] * glints
    mouth = toothless = mouth + (near * ramp(np.abs(below), 2.5, 1))[..., None] * (blur(mouth, 1.2, 0.2) - mouth)

    # The mouth's dark corners reach past the mesh. They are filled, and the line is drawn through them afresh.
    filled = cv2.morphologyEx(blur(mouth, 0.7), cv2.MORPH_CLOSE, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (7, 13)))
    pockets = ramp(np.abs(below), 9, 5) * ramp(aside, 0.45, 0.75) * ramp(aside, 1.35, 1.1)
    mouth = mouth + 0.85 * pockets[..., None] * (blur(filled, 1) - mouth - 0.05).clip(0)

    # At rest the upper lip faces down and both curve away at the sides, so there they have the lips' colour in shade.
    samples = mouth[(np.abs(down - 0.6) < 0.3) & (aside < 0.6)]
    redness = samples[:, 0] - samples[:, 1]
    colour = np.median(samples[redness >= np.median(redness)], 0)
    # Lips are no brighter than the skin around them, so what is must be the lower teeth.
    skin = np.quantile(grey(mouth)[(np.maximum(up, down) > 1.3) & (aside < 1.2)], 0.75)
    colour -= max(0, grey(colour[None, None]).item() - skin)
    glare = (blur(grey(mouth), 2, 1) - skin - 0.1).clip(0)
    mouth -= (glare * ramp(np.abs(down - 0.4), 1, 0.6) * ramp(aside, 1, 0.8))[..., None]
    upper_lip = ramp(up, 1.2, 0.6) * ramp(below, 0.5, -0.5)
    lower_lip = ramp(down, 1.15, 0.5) * ramp(below, -0.5, 0.5) * (0.3 + 0.7 * ramp(aside, 0.3, 0.7))
    wanted = colour - (0.2 * upper_lip + 0.1 * aside**2)[..., None]
    excess = (blur(mouth, 3.5, 1) - wanted).clip(0, 0.45)
    mouth -= (0.65 * (upper_lip + lower_lip) * ramp(aside, 1.05, 0.85))[..., None] * excess

    # The line gets only the depth that it lacks. It is deepest at the corners, and beside the upper lip's middle.
    width = float(np.hypot(0.4, 0.85 * soft))
    line = np.exp(-0.5 * (below / width) ** 2)
    has = colour.mean() - (mouth.mean(2) * line).sum(0) / line.sum(0)
    wants = (0.6 + 0.15 * np.cos(np.pi * (2.2 * aside - 0.75)) ** 2 + 0.3 * aside**2) / np.sqrt(width)
    lacks = np.convolve((_contrast(light, points) * wants - has).clip(0.1, 0.9), np.hanning(11) / 5, "same")
    shade = 0.14 * np.exp(-0.5 * ((below - 0.5) / (2 + soft)) ** 2)
    dark = lacks * line * ramp(aside, 1.02, 0.85) + shade * (1 + 0.6 * aside**2) * ramp(aside, 1.25, 0.9)
    dark += 0.1 * np.exp(-0.5 * ((down - 1.25) / 0.35) ** 2) * ramp(aside, 0.9, 0.3)  # under the lower lip
    coloured = ramp(np.ptp(colour), 0.02, 0.15)  # a grey photo stays grey
    mouth -= dark[..., None] * (1 + coloured * (SHADOW - 1))

    light = light.copy()
    light[part] += shut * (toothless + parted * (mouth - toothless) - light[part])
    return light
