"""A changed photo as a file whose colours show as the original's did."""

import io
from collections.abc import Mapping

import numpy as np
from PIL import Image, ImageOps

from fer_models.errors import InputError
from fer_models.faces.read import Source, opening

_JPEG, _TIFF = ("JPEG", {"quality": 95, "subsampling": 0}), ("TIFF", {"compression": "tiff_lzw"})
FORMATS: dict[str, tuple[str, Mapping[str, object]]] = {
    ".jpg": _JPEG,
    ".jpeg": _JPEG,
    ".png": ("PNG", {"compress_level": 2}),
    ".webp": ("WEBP", {"quality": 95, "method": 2}),
    ".heic": ("HEIF", {"quality": 90}),
    ".tif": _TIFF,
    ".tiff": _TIFF,
}
LONGEST = {"JPEG": 65500, "WEBP": 16383, "HEIF": 16384}  # pixels


def encoded(rgb: np.ndarray, original: Source, suffix: str) -> bytes:
    """With the original's colour profile and transparency. Its other metadata, such as the place, is left out."""
    kind, options = FORMATS[suffix]
    if max(rgb.shape) > LONGEST.get(kind, np.inf):
        raise InputError(f"{original.name} is too long for a {suffix} file, which holds {LONGEST[kind]:,} pixels.")
    picture = Image.fromarray(rgb)
    with opening(original) as image:
        profile = image.info.get("icc_profile") or b""
        if image.has_transparency_data and kind != "JPEG":
            clear = ImageOps.exif_transpose(image).convert("RGBA")  # `rgb` has these pixels laid on white
            clear.paste(picture, mask=clear.getchannel("A").point([0] * 255 + [255]))
            picture = Image.fromarray(np.asarray(clear))
    space = profile[16:20]  # of the pixels that it describes. CMYK ones have been turned into sRGB
    if space == b"GRAY" and kind != "WEBP":
        picture = picture.convert("LA" if picture.has_transparency_data else "L")
    elif space != b"RGB ":
        profile = None
    picture.save(file := io.BytesIO(), kind, icc_profile=profile, **options)
    return file.getvalue()
