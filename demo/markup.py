"""HTML from templates, which escape everything. Pictures travel inside the page, never as files."""

import base64
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from numpy.typing import ArrayLike

from fer_models.faces.geometry import clip_box
from fer_models.render import colour

FOLDER = Path(__file__).parent


def jpeg(rgb: np.ndarray, quality: int = 90) -> bytes:
    bgr = cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR)
    return cv2.imencode(".jpeg", bgr, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()


def data_url(image: np.ndarray) -> str:
    """RGB pictures as JPEG; grey and RGBA ones, which are small, as PNG."""
    if image.shape[2:] == (3,):
        return f"data:image/jpeg;base64,{base64.b64encode(jpeg(image)).decode()}"
    png = cv2.imencode(".png", image if image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_RGBA2BGRA))[1]
    return f"data:image/png;base64,{base64.b64encode(png.tobytes()).decode()}"


def square_around(image: np.ndarray, box: ArrayLike, times: float) -> np.ndarray:
    """The part of the image within a square on the box's centre, `times` as large."""
    corner, size = np.split(np.asarray(box, float), 2)
    side = times * size.max()
    x, y, w, h = clip_box(np.array([*(corner + (size - side) / 2), side, side]), *image.shape[1::-1])
    return image[y : y + h, x : x + w]


def hue(label: str, labels: Sequence[str] = ()) -> str:
    """The colour of one of a model's classes, for CSS."""
    return "#{:02x}{:02x}{:02x}".format(*colour(label, list(labels)))


templates = Environment(
    loader=FileSystemLoader(FOLDER / "templates"), autoescape=True, undefined=StrictUndefined, auto_reload=False
)
templates.filters |= {"data_url": data_url, "hue": hue}


def render(template: str, **values: Any) -> str:
    return templates.get_template(f"{template}.html").render(values)


def static(name: str) -> str:
    return (FOLDER / "static" / name).read_text(encoding="utf-8")
