"""What the benchmark runs on, made from any photos and clips."""

from collections.abc import Sequence
from itertools import islice
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from fer_models.faces.read import read_image
from fer_models.faces.video import Clip

VGA, TWELVE_MEGAPIXELS = (640, 480), (4000, 3000)
MOST_PHOTOS, MOST_LARGE, MOST_FRAMES = 100, 12, 300

Frames = list[tuple[float, np.ndarray]]


def _vga(rgb: np.ndarray) -> np.ndarray:
    return np.asarray(ImageOps.pad(Image.fromarray(rgb), VGA))


def photos(paths: Sequence[Path]) -> list[np.ndarray]:
    return [_vga(read_image(path)) for path in paths[:MOST_PHOTOS]]


def clip(path: Path) -> Frames:
    return [(seconds, _vga(rgb)) for seconds, rgb in islice(Clip(path), MOST_FRAMES)]


def swaying(photo: np.ndarray) -> Frames:
    """A stand-in for a clip: four seconds of a photo that drifts and turns."""
    phases, image = np.sin(np.arange(100) / 10), Image.fromarray(photo)
    views = (image.rotate(4 * phase, Image.Resampling.BILINEAR, translate=(round(30 * phase), 0)) for phase in phases)
    return [(index / 25, np.asarray(view)) for index, view in enumerate(views)]


def large_jpegs(paths: Sequence[Path], folder: Path) -> list[Path]:
    """Enlarged, with grain and at quality 92, so that they are about as slow to decode as a phone's."""
    grain = np.random.default_rng(0).integers(-4, 5, (*TWELVE_MEGAPIXELS[::-1], 1), np.int16)
    made = []
    for number, path in enumerate(paths[:: -(-len(paths) // MOST_LARGE)]):
        large = ImageOps.fit(Image.fromarray(read_image(path)), TWELVE_MEGAPIXELS, centering=(0.5, 0.3))
        made.append(folder / f"{number}.jpg")
        Image.fromarray((np.asarray(large) + grain).clip(0, 255).astype(np.uint8)).save(made[-1], quality=92)
    return made
