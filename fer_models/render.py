"""Drawing results on a photo. Each function changes the RGB array that it is given, and returns it."""

from collections.abc import Iterable

import cv2
import numpy as np

from fer_models.faces.geometry import footprint, warp

COLOURS = {
    "angry": (214, 69, 65),
    "disgust": (92, 150, 52),
    "fear": (142, 92, 194),
    "happy": (222, 158, 0),
    "sad": (52, 120, 214),
    "surprise": (224, 92, 160),
    "neutral": (112, 126, 140),
    "contempt": (0, 150, 150),
}
UNCERTAIN = 0.5  # a verdict less likely than all the other classes together is shown as uncertain


def draw_boxes(rgb: np.ndarray, marks: Iterable[tuple[tuple[int, int, int, int], str, str]]) -> np.ndarray:
    """Each mark is a box, the label that picks its colour, and its text."""
    unit = max(1.0, max(rgb.shape[:2]) / 640)
    for (x, y, w, h), label, text in marks:
        colour, size = COLOURS[label], float(np.clip(w / 220, 0.38 * unit, 0.6 * unit))
        stroke, gap = max(1, round(1.6 * size)), round(3 * unit)
        cv2.rectangle(rgb, (x, y), (x + w, y + h), colour, round(2 * unit))
        (width, height), below = cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, size, stroke)
        if width > 2 * w:  # in a crowd, only the number fits
            text = text.split()[0]
            (width, height), below = cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, size, stroke)
        left, top = max(0, min(x, rgb.shape[1] - width - 2 * gap)), max(0, y - height - below - gap)
        cv2.rectangle(rgb, (left, top), (left + width + 2 * gap, top + height + below + gap), colour, cv2.FILLED)
        origin = left + gap, top + height + gap
        cv2.putText(rgb, text, origin, cv2.FONT_HERSHEY_SIMPLEX, size, (255, 255, 255), stroke, cv2.LINE_AA)
    return rgb


def _onto_photo(
    rgb: np.ndarray, layer: np.ndarray, transform: np.ndarray, fade: bool = True
) -> tuple[np.ndarray, np.ndarray]:
    """The part of the photo under a crop, and `layer` carried onto that part, fading out at its edge."""
    back = cv2.invertAffineTransform(transform)
    x, y, w, h = footprint(transform, 48, rgb)
    ramp = np.minimum(1, np.minimum(np.arange(48), np.arange(48)[::-1]) / 4).astype(np.float32)
    smooth = cv2.resize(layer * ramp * ramp[:, None] if fade else layer, (192, 192), interpolation=cv2.INTER_CUBIC)
    placed = warp(smooth, np.column_stack([back[:, :2] / 4, back[:, 2] - (x, y)]), (w, h), cv2.BORDER_CONSTANT)
    return rgb[y : y + h, x : x + w], placed[..., None]


def lay_heat(rgb: np.ndarray, heat: np.ndarray, transform: np.ndarray) -> np.ndarray:
    region, placed = _onto_photo(rgb, heat, transform)
    placed = placed.clip(0, 1)
    colour = cv2.applyColorMap((255 * placed).astype(np.uint8), cv2.COLORMAP_TURBO)[..., ::-1]
    opacity = 0.6 * np.minimum(1, 2.5 * placed)
    region[:] = (region * (1 - opacity) + colour * opacity).round()
    return rgb


def lay_change(rgb: np.ndarray, before: np.ndarray, after: np.ndarray, transform: np.ndarray) -> np.ndarray:
    """Carry a change in the crop onto the face.

    Adding it is enough where it is slight. Where it is strong, the photo's finer detail, such as the gaps
    between teeth, would show through, so there the new grey levels are painted in the colours around them.
    """
    change = after.astype(np.float32) - before
    strength = (cv2.GaussianBlur(np.abs(change), (0, 0), 1.2) / 7 - 0.6).clip(0, 1)
    region, placed = _onto_photo(rgb, change, transform)
    cover = _onto_photo(rgb, strength, transform)[1].clip(0, 1)
    grey = _onto_photo(rgb, after.astype(np.float32), transform, fade=False)[1]

    # The colours come from this part of the photo, blurred, leaving out teeth, background and all else unlike skin.
    small = cv2.resize(region, (48, 48), interpolation=cv2.INTER_AREA).astype(np.float32) + 1
    hues = small / small.mean(2, keepdims=True)
    unlike = np.abs(hues - np.median(hues[16:32, 16:32], axis=(0, 1))).sum(2, keepdims=True)
    colour = cv2.GaussianBlur(small * np.exp(-8 * unlike), (0, 0), 2)
    tint = cv2.resize(colour / cv2.cvtColor(colour, cv2.COLOR_RGB2GRAY)[..., None], region.shape[1::-1])
    region[:] = ((region + placed) * (1 - cover) + grey * tint * cover).round().clip(0, 255)
    return rgb
