"""Any picture to an upright RGB array."""

import io
import math
import os
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import pillow_heif
from PIL import ExifTags, Image, ImageCms, ImageOps, UnidentifiedImageError
from PIL.JpegImagePlugin import JpegImageFile

from fer_models.errors import InputError

pillow_heif.register_heif_opener()

Picture = str | os.PathLike[str] | bytes | bytearray | Image.Image | np.ndarray

MAX_PIXELS = 80_000_000
# Pillow can open more, but some of those, such as EPS, start another program.
FORMATS = ("JPEG", "PNG", "WEBP", "HEIF", "AVIF", "TIFF", "BMP", "GIF", "PPM", "JPEG2000")
IMAGE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".heic", ".heif", ".avif"}
    | {".tif", ".tiff", ".bmp", ".gif", ".pgm", ".ppm", ".jp2"}
)
VIDEO_SUFFIXES = frozenset(
    f".{s}" for s in ["mp4", "m4v", "mov", "webm", "mkv", "avi", "mpg", "mpeg", "mts", "wmv", "flv", "ogv", "3gp"]
)


@dataclass(frozen=True)
class Draft:
    """A picture at its full size divided by `scale`. JPEG decodes to a half, quarter or eighth much faster."""

    picture: Picture
    rgb: np.ndarray
    size: tuple[int, int]  # of the full picture, upright
    scale: int = 1

    def in_full(self) -> "Draft":
        return self if self.scale == 1 else read_draft(self.picture)


def read_image(picture: Picture, max_pixels: int = MAX_PIXELS) -> np.ndarray:
    """(H, W, 3) uint8 RGB, contiguous, turned the way a viewer would show it."""
    return read_draft(picture, max_pixels=max_pixels).rgb


def read_draft(picture: Picture, long_side: int | None = None, max_pixels: int = MAX_PIXELS) -> Draft:
    """Reduced where that is cheap, but never to less than `long_side`."""

    def whole(rgb: np.ndarray) -> Draft:
        return Draft(picture, rgb, (rgb.shape[1], rgb.shape[0]))

    if isinstance(picture, np.ndarray):
        return whole(_from_array(picture, "The array"))
    if not isinstance(picture, str | os.PathLike | bytes | bytearray | Image.Image):
        raise InputError(f"Expected a path, bytes, a PIL image or an array, not {type(picture).__name__}.")
    name = os.fspath(picture) if isinstance(picture, str | os.PathLike) else "The image"
    try:
        if isinstance(picture, Image.Image):
            check_size(*picture.size, name, max_pixels)
            return whole(_from_pillow(ImageOps.exif_transpose(picture), name))
        source = io.BytesIO(picture) if isinstance(picture, bytes | bytearray) else Path(picture).expanduser()
        again = not isinstance(source, Path) or source.is_file()  # a pipe can be read only once
        with Image.open(source, formats=FORMATS) as image:
            check_size(*(size := image.size), name, max_pixels)
            scale = 1
            if long_side and again and isinstance(image, JpegImageFile):
                width, height = (math.ceil(side * long_side / max(size)) for side in size)
                scale = round(size[0] / drafted[1][2]) if (drafted := image.draft(None, (width, height))) else 1
            sideways = scale > 1 and image.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
            ImageOps.exif_transpose(image, in_place=True)
            rgb = _from_pillow(image, name)
            return whole(rgb) if scale == 1 else Draft(picture, rgb, size[::-1] if sideways else size, scale)
    except InputError:
        raise
    except Image.DecompressionBombError as error:
        raise InputError(f"{name} is over the limit of {max_pixels / 1e6:.2g} megapixels.") from error
    except UnidentifiedImageError as error:
        raise InputError(f"{name} is not an image in a known format ({', '.join(FORMATS)}).") from error
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError) as error:
        cause = getattr(error, "strerror", None) or f"it is truncated or damaged ({str(error).strip()})"
        raise InputError(f"{name} can't be read: {cause}.") from error


def is_picture(path: Path) -> bool:
    """By its content, whatever its name."""
    if not path.is_file():  # opening a pipe would wait for ever
        return False
    try:
        with Image.open(path, formats=FORMATS):
            return True
    except Image.DecompressionBombError:
        return True
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError):
        return False


def check_size(width: int, height: int, name: str, max_pixels: int = MAX_PIXELS) -> None:
    if width * height > max_pixels:
        raise InputError(f"{name} is {width}×{height}, over the limit of {max_pixels / 1e6:.2g} megapixels.")
    if not width * height:
        raise InputError(f"{name} is empty.")


def _from_pillow(image: Image.Image, name: str) -> np.ndarray:
    if image.mode.startswith(("I", "F")):  # Pillow would clip these at 255
        return _from_array(np.asarray(image), name)
    if image.mode == "CMYK" and (profile := image.info.get("icc_profile")):
        try:
            srgb = ImageCms.createProfile("sRGB")
            return np.asarray(ImageCms.profileToProfile(image, io.BytesIO(profile), srgb, outputMode="RGB"))
        except ImageCms.PyCMSError:
            pass  # editors leave an RGB profile behind when they convert; viewers ignore it too
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))


def _from_array(array: np.ndarray, name: str) -> np.ndarray:
    if array.ndim != 2 and (array.ndim != 3 or array.shape[2] not in (1, 3, 4)):
        raise InputError(f"{name} has shape {array.shape}; expected (height, width) with 1, 3 or 4 channels last.")
    check_size(array.shape[1], array.shape[0], name)
    array = np.ascontiguousarray(to_uint8(array, name))
    if array.ndim == 2 or array.shape[2] == 1:
        return cv2.cvtColor(array, cv2.COLOR_GRAY2RGB)
    return array if array.shape[2] == 3 else _from_pillow(Image.fromarray(array), name)


def to_uint8(array: np.ndarray, name: str) -> np.ndarray:
    """Pixels in 0..1, 0..255 or 0..65535, told apart by their type and their largest value."""
    if array.dtype == np.uint8:
        return array
    if array.dtype.kind not in "iuf":
        raise InputError(f"{name} holds {array.dtype} values, not pixels.")
    low, high, real = float(array.min()), float(array.max()), array.dtype.kind == "f"
    # Resampling overshoots white and black a little, so each range has some slack.
    white = 1 if real and high < 1.5 else 255 if high < (384 if real else 256) else 65535
    if not (-0.25 * white < low and high < 1.5 * white):
        raise InputError(f"{name} has values from {low:g} to {high:g}; expected 0..1, 0..255 or 0..65535.")
    return (array.astype(np.float32) * (255 / white)).round().clip(0, 255).astype(np.uint8)
