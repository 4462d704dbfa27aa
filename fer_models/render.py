"""Drawing results on a photo. Each function changes the RGB array that it is given, and returns it."""

import colorsys
import zlib
from collections.abc import Iterable, Sequence

import cv2
import numpy as np

from fer_models.errors import InputError
from fer_models.faces.geometry import footprint, warp

COLOURS = {
    "angry": (204, 44, 44),
    "disgust": (62, 130, 30),
    "fear": (134, 80, 194),
    "happy": (168, 104, 0),
    "sad": (36, 108, 210),
    "surprise": (200, 48, 136),
    "neutral": (100, 113, 128),
    "contempt": (0, 128, 132),
}


def colour(label: str, labels: Sequence[str] = ()) -> tuple[int, int, int]:
    """Dark enough for white text (WCAG AA). Given a model's `labels`, no two of them get the same one."""
    if label in COLOURS:
        return COLOURS[label]
    spare = [rgb for name, rgb in COLOURS.items() if name not in labels and name != "neutral"]
    if label not in labels:
        rank = len(spare) + zlib.crc32(label.encode(errors="replace")) % 360
    elif (rank := [name for name in labels if name not in COLOURS].index(label)) < len(spare):
        return spare[rank]
    light = np.array(colorsys.hsv_to_rgb(rank * 0.381966 % 1, 0.9, 1))  # by the golden angle, in linear light
    light *= min(1, (0.05, 0.1, 0.16)[rank % 3] / (light @ (0.2126, 0.7152, 0.0722)))
    red, green, blue = (255 * light ** (1 / 2.2)).astype(int).tolist()
    return red, green, blue


def draw_boxes(
    rgb: np.ndarray, marks: Iterable[tuple[tuple[int, int, int, int], str, str]], labels: Sequence[str] = ()
) -> np.ndarray:
    """Each mark is a box, the one of the model's `labels` that picks its colour, and its text."""
    unit = max(1.0, max(rgb.shape[:2]) / 640)
    for (x, y, w, h), label, text in marks:
        hue, size = colour(label, labels), float(np.clip(w / 220, 0.38 * unit, 0.6 * unit))
        stroke, gap = max(1, round(1.6 * size)), round(3 * unit)
        cv2.rectangle(rgb, (x, y), (x + w, y + h), hue, round(2 * unit))
        (width, height), below = cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, size, stroke)
        if width > 2 * w:  # in a crowd, only the number fits
            text = text.split()[0]
            (width, height), below = cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, size, stroke)
        left, top = max(0, min(x, rgb.shape[1] - width - 2 * gap)), max(0, y - height - below - gap)
        cv2.rectangle(rgb, (left, top), (left + width + 2 * gap, top + height + below + gap), hue, cv2.FILLED)
        origin = left + gap, top + height + gap
        cv2.putText(rgb, text, origin, cv2.FONT_HERSHEY_SIMPLEX, size, (255, 255, 255), stroke, cv2.LINE_AA)
    return rgb


def _onto_photo(rgb: np.ndarray, layer: np.ndarray, transform: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The part of the photo under a crop, and `layer` carried onto that part, fading out at its edge."""
    back = cv2.invertAffineTransform(transform)
    side, fine = len(layer), 192
    x, y, w, h = footprint(transform, side, rgb)
    if not w * h:
        raise InputError(f"The face lies outside this {rgb.shape[1]}×{rgb.shape[0]} photo; give the one it came from.")
    ramp = np.minimum(1, np.minimum(np.arange(side), np.arange(side)[::-1]) * 12 / side).astype(np.float32)
    smooth = cv2.resize(layer * ramp * ramp[:, None], (fine, fine), interpolation=cv2.INTER_CUBIC)
    placing = np.column_stack([back[:, :2] * side / fine, back[:, 2] - (x, y)])
    return rgb[y : y + h, x : x + w], warp(smooth, placing, (w, h), cv2.BORDER_CONSTANT)


def heat_layer(heat: np.ndarray) -> np.ndarray:
    """A map (H, W) in 0..1 as the RGBA colours that are laid over the face."""
    heat = heat.clip(0, 1)
    layer = cv2.cvtColor(cv2.applyColorMap((255 * heat).astype(np.uint8), cv2.COLORMAP_TURBO), cv2.COLOR_BGR2RGBA)
    layer[..., 3] = 153 * np.minimum(1, 2.5 * heat)
    return layer


def lay_heat(rgb: np.ndarray, heat: np.ndarray, transform: np.ndarray) -> np.ndarray:
    region, placed = _onto_photo(rgb, heat, transform)
    layer = heat_layer(placed)
    opacity = layer[..., 3] / np.float32(255)
    region[:] = cv2.blendLinear(region, cv2.cvtColor(layer, cv2.COLOR_RGBA2RGB), 1 - opacity, opacity)
    return rgb
