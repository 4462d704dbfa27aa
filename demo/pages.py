"""HTML for the app. Templates escape everything, and pictures travel inside the page, never as files."""

import base64
import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cv2
import gradio as gr
import numpy as np
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from demo import zoo
from fer_models import DEFAULT_MODEL, FerZooError
from fer_models.render import COLOURS, UNCERTAIN

FOLDER = Path(__file__).parent
# Events of the page are no part of the API, and answer without a turn in Gradio's queue.
DIRECT: dict[str, Any] = {"api_visibility": "private", "queue": False, "show_progress": "hidden"}


def encode(image: np.ndarray, quality: int = 90) -> bytes:
    """Colour pictures as JPEG; the small grey ones losslessly, as PNG."""
    if image.ndim == 2:
        return cv2.imencode(".png", image)[1].tobytes()
    bgr = cv2.cvtColor(image, cv2.COLOR_RGB2BGR)
    return cv2.imencode(".jpeg", bgr, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()


def data_url(image: np.ndarray) -> str:
    return f"data:image/{'png' if image.ndim == 2 else 'jpeg'};base64,{base64.b64encode(encode(image)).decode()}"


_templates = Environment(loader=FileSystemLoader(FOLDER / "templates"), autoescape=True, undefined=StrictUndefined)
_templates.filters["data_url"] = data_url
_templates.globals |= {"COLOURS": COLOURS, "UNCERTAIN": UNCERTAIN, "zoo": zoo}


def render(template: str, **values: Any) -> str:
    return _templates.get_template(f"{template}.html").render(values)


def static(name: str) -> str:
    return (FOLDER / "static" / name).read_text(encoding="utf-8")


def view(value: str = "", script: str = "view.js", **options: Any) -> gr.HTML:
    """A part of the page. By default a click on anything with `data-pick` is sent as a `select` event."""
    return gr.HTML(value, js_on_load=static(script), apply_default_css=False, **options)


def dropzone(what: str, accept: str, limit: int, hint: str = "", examples: tuple[Any, ...] = ()) -> gr.HTML:
    """Sends `upload` with the stored file's path, and `select` for an example."""
    return view(render("dropzone", what=what, accept=accept, limit=limit, hint=hint, examples=examples), "dropzone.js")


def method_picker() -> gr.Dropdown:
    return gr.Dropdown(zoo.choices(), value=DEFAULT_MODEL, label="Method", filterable=False)


def problem(error: FerZooError) -> str:
    return render("notice", text=str(error), kind="error")


def with_clear_errors(function: Callable[..., Any]) -> Callable[..., Any]:
    """For the API: hand the caller our message, which Gradio would otherwise hide."""

    @functools.wraps(function)
    def wrapped(*args: Any, **kwargs: Any) -> Any:
        try:
            return function(*args, **kwargs)
        except FerZooError as error:
            raise gr.Error(str(error), print_exception=False) from None

    return wrapped
