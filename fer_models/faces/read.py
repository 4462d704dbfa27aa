"""Any picture to an upright RGB array."""

import base64
import io
import itertools
import math
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any
from urllib.parse import unquote_to_bytes

import cv2
import numpy as np
import pillow_heif
from PIL import ExifTags, Image, ImageCms, ImageOps, UnidentifiedImageError
from PIL.ImageFile import ImageFile
from PIL.JpegImagePlugin import JpegImageFile
from PIL.TiffImagePlugin import TiffImageFile

from fer_models.errors import InputError

pillow_heif.register_heif_opener()

Picture = str | os.PathLike[str] | bytes | bytearray | memoryview | IO[bytes] | Image.Image | np.ndarray

MAX_PIXELS = 80_000_000
MAX_BYTES = 2**30  # of a pipe or a file object, which is held in memory
# Pillow can open more, but some of those, such as EPS, start another program.
FORMATS = ("JPEG", "PNG", "WEBP", "HEIF", "AVIF", "TIFF", "BMP", "GIF", "PPM", "JPEG2000")
# Content decides how a file is read. An ending says only that one which can't be read is an error, and no stray file.
IMAGE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".apng", ".webp", ".heic", ".heif", ".hif", ".avif"}
    | {".tif", ".tiff", ".bmp", ".gif", ".pgm", ".ppm", ".jp2", ".j2k"}
)
VIDEO_SUFFIXES = frozenset(
    {".mp4", ".m4v", ".mov", ".3gp", ".webm", ".mkv", ".avi", ".wmv", ".asf", ".flv", ".ogv"}
    | {".mpg", ".mpeg", ".vob", ".mts", ".m2ts", ".mxf", ".dv"}
)
UNREAD_SUFFIXES = frozenset({".arw", ".cr2", ".cr3", ".dng", ".nef", ".orf", ".raf", ".rw2", ".psd", ".jxl"})
MEDIA_SUFFIXES = IMAGE_SUFFIXES | VIDEO_SUFFIXES | UNREAD_SUFFIXES


@dataclass(frozen=True)
class Source:
    """A file that can be opened again and again, and what messages call it."""

    content: Path | bytes
    name: str

    @classmethod
    def of(cls, given: Any, name: str = "The image") -> "Source":
        """From a path, a data URI, bytes or a binary file object. `name` is for those that have none."""
        if isinstance(given, Source):
            return given
        if isinstance(given, bytes | bytearray | memoryview):
            return cls(bytes(given), name)
        if is_data_uri(given):
            header, _, payload = given.partition(",")
            with naming_faults(name):
                content = unquote_to_bytes(payload)
                return cls(base64.b64decode(content + b"==", b"-_") if ";base64" in header.lower() else content, name)
        if isinstance(given, str | os.PathLike):
            name = os.fsdecode(given)
            with naming_faults(name if len(name) < 1000 else f"{name[:40]}…"):
                path = Path(os.path.expanduser(name))  # noqa: PTH111 (Path's own raises for a file named ~draft.jpg)
                if stat.S_ISREG(path.stat().st_mode):
                    return cls(path, name)
                with path.open("rb") as pipe:
                    return cls(_all_of(pipe, name), name)
        if not hasattr(given, "read"):
            raise InputError(f"Expected a path, bytes, a file, a PIL image or an array, not {type(given).__name__}.")
        name = given.name if isinstance(getattr(given, "name", None), str) else name
        with suppress(AttributeError, OSError, ValueError):  # a download can't go back
            given.seek(0)
        with naming_faults(name):
            return cls(_all_of(given, name), name)

    def open(self) -> IO[bytes]:
        return io.BytesIO(self.content) if isinstance(self.content, bytes) else self.content.open("rb")


def is_data_uri(given: object) -> bool:
    return isinstance(given, str) and given[:5].lower() == "data:" and "," in given


def _all_of(file: IO[bytes], name: str) -> bytes:
    if not isinstance(file.read(0), bytes):
        raise InputError(f"{name} is open as text; open it with 'rb'.")
    content = io.BytesIO()
    while part := file.read(2**20):
        if content.tell() + content.write(part) > MAX_BYTES:
            raise InputError(f"{name} is over the limit of {MAX_BYTES >> 30} GB for a pipe or a file object.")
    return content.getvalue()


@contextmanager
def naming_faults(name: str, max_pixels: int = MAX_PIXELS) -> Iterator[None]:
    """Turn whatever reading a file raises into an error that names the file and the cause."""
    try:
        yield
    except InputError:
        raise
    except Image.DecompressionBombError as error:
        raise InputError(f"{name} is over the limit of {max_pixels / 1e6:.2g} megapixels.") from error
    except UnidentifiedImageError as error:
        raise InputError(f"{name} is not an image in a known format ({', '.join(FORMATS)}).") from error
    except Exception as error:  # on damaged files, decoders raise nearly every kind
        cause = getattr(error, "strerror", None) or f"it is truncated or damaged ({str(error).strip()})"
        raise InputError(f"{name} can't be read: {cause}.") from error


@dataclass(frozen=True)
class Draft:
    """A picture at its full size divided by `scale`. JPEG decodes to a half, quarter or eighth much faster."""

    picture: Picture | Source
    rgb: np.ndarray
    size: tuple[int, int]  # of the full picture, upright
    scale: int = 1

    @classmethod
    def whole(cls, rgb: np.ndarray) -> "Draft":
        return cls(rgb, rgb, (rgb.shape[1], rgb.shape[0]))

    def in_full(self) -> "Draft":
        return self if self.scale == 1 else read_draft(self.picture)


def read_image(picture: Picture | Source, max_pixels: int = MAX_PIXELS) -> np.ndarray:
    """(H, W, 3) uint8 RGB, contiguous, turned the way a viewer would show it."""
    return read_draft(picture, max_pixels=max_pixels).rgb


def read_draft(picture: Picture | Source, long_side: int | None = None, max_pixels: int = MAX_PIXELS) -> Draft:
    """A picture, or the main one of several. Reduced where that is cheap, but never to less than `long_side`."""
    if isinstance(picture, np.ndarray):
        return Draft.whole(_from_array(picture, "The array"))
    if isinstance(picture, Image.Image):
        with naming_faults("The image", max_pixels):
            check_size(*picture.size, "The image", max_pixels)
            return Draft.whole(_from_pillow(ImageOps.exif_transpose(picture), "The image"))
    with opening(source := Source.of(picture), max_pixels) as image:
        return decode(image, source, long_side, max_pixels)


@contextmanager
def opening(source: Source, max_pixels: int = MAX_PIXELS) -> Iterator[ImageFile]:
    """The file as Pillow sees it, not yet decoded."""
    with (
        naming_faults(source.name, max_pixels),
        source.open() as file,
        Image.open(file, formats=FORMATS) as image,
    ):
        yield image


def is_picture(file: Path | Source) -> bool:
    """By its content, whatever its name."""
    if isinstance(file, Path) and not file.is_file():  # opening a pipe would wait for ever
        return False
    try:
        with opening(Source.of(file)):
            return True
    except InputError as error:
        return isinstance(error.__cause__, Image.DecompressionBombError)


def has_several(image: ImageFile) -> bool:
    """Frames or pages. A JPEG's further pictures are previews, depth maps or the other eye's view."""
    return getattr(image, "is_animated", False) and not isinstance(image, JpegImageFile)


def is_animation(image: ImageFile) -> bool:
    return has_several(image) and image.format in ("GIF", "PNG", "WEBP", "AVIF")


def pages(image: ImageFile) -> Iterator[int]:
    """Turn to each frame or page, passing over previews, and yield its number."""
    number = 0
    for place in itertools.count():
        try:
            image.seek(place)
        except EOFError:
            return
        if not (place and _is_preview(image)):
            yield number
            number += 1


def _is_preview(image: ImageFile) -> bool:
    return isinstance(image, TiffImageFile) and bool(image.tag_v2.get(ExifTags.Base.NewSubfileType, 0) & 1)


def decode(image: ImageFile, source: Source, long_side: int | None = None, max_pixels: int = MAX_PIXELS) -> Draft:
    """The frame or page that `image` is turned to."""
    check_size(*(size := image.size), source.name, max_pixels)
    if _is_preview(image) and isinstance(image, TiffImageFile) and ExifTags.Base.SubIFDs in image.tag_v2:
        raise InputError(f"{source.name} is a camera's raw file, of which only a preview can be read. Export it first.")
    scale = 1
    if long_side and isinstance(image, JpegImageFile):
        width, height = (math.ceil(side * long_side / max(size)) for side in size)
        scale = round(size[0] / drafted[1][2]) if (drafted := image.draft(None, (width, height))) else 1
    sideways = scale > 1 and image.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
    deep_colour = not image.tell() and any("RGB;16" in str(tile.args) for tile in image.tile)
    try:
        image.load()
    except OSError:
        if isinstance(image, JpegImageFile) and (whole := _lacks_only_its_end(source, image)):
            return read_draft(whole, long_side, max_pixels)
        raise
    turned = ImageOps.exif_transpose(image) if image.getexif().get(ExifTags.Base.Orientation, 1) != 1 else image
    rgb = _from_pillow(turned, source.name)
    if deep_colour and rgb.max() < 64:  # Pillow keeps the top byte, which holds little of 10 to 14 bits
        with source.open() as file:
            bgr = cv2.imdecode(np.frombuffer(file.read(), np.uint8), cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH)
        rgb = rgb if bgr is None else _from_array(bgr[..., ::-1], source.name)
    return Draft.whole(rgb) if scale == 1 else Draft(source, rgb, size[::-1] if sideways else size, scale)


def _lacks_only_its_end(source: Source, image: JpegImageFile) -> Source | None:
    """The JPEG with its end marker, if no pixel depends on what would follow its last byte."""
    with source.open() as file:
        content, end = file.read().removesuffix(b"\xff"), b"\xff\xd9"
    padded = content + b"U" * 64 + (end if image.info.get("progressive") else b"")
    with suppress(OSError):
        if Image.open(io.BytesIO(padded)).tobytes() == Image.open(io.BytesIO(content + end)).tobytes():
            return Source(content + end, source.name)
    return None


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
    """Pixels in 0..1, or of 8, 10, 12, 14 or 16 bits, told apart by their type and their largest value."""
    if array.dtype == np.uint8:
        return array
    if array.dtype.kind not in "iuf":
        raise InputError(f"{name} holds {array.dtype} values, not pixels.")
    low, high, real = float(array.min()), float(array.max()), array.dtype.kind == "f"
    # Resampling overshoots white and black a little, so each range has some slack.
    white = 1 if real and high < 1.5 else 255 if high < (384 if real else 256) else 65535
    if white == 65535 and not real:
        white = next((most for most in (1023, 4095, 16383) if high <= most), white)
    if not (-0.25 * white < low and high < 1.5 * white):
        raise InputError(f"{name} has values from {low:g} to {high:g}; expected 0..1, 0..255 or 0..65535.")
    return (array.astype(np.float32) * (255 / white)).round().clip(0, 255).astype(np.uint8)
