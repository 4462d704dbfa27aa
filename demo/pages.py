"""The parts of the page. Gradio lays them out; their state is in the browser, and `server.actions` answers them."""

from typing import Any

import gradio as gr
import numpy as np

from demo import zoo
from demo.markup import data_url, render, static, templates
from fer_models import FerZooError
from fer_models.render import heat_layer

__all__ = ["render", "static", "view"]

DIRECT: dict[str, Any] = {"api_visibility": "private", "queue": False, "show_progress": "hidden"}

templates.globals |= {"zoo": zoo, "HEAT_KEY": data_url(heat_layer(np.linspace(0, 1, 64, dtype=np.float32)[None]))}


def view(html: str = "", *scripts: str) -> gr.HTML:
    """The scripts run once, in one scope with `page.js`."""
    code = "\n".join(map(static, ("page.js", *scripts))) if scripts else None
    return gr.HTML(html, js_on_load=code, apply_default_css=False)


def dropzone(what: str, accept: str, limit: int) -> gr.HTML:
    html = render("dropzone", what=what, accept=accept, limit=limit, hint="", examples=())
    return gr.HTML(html, js_on_load=static("dropzone.js"), apply_default_css=False)


def problem(error: FerZooError) -> str:
    return render("notice", text=str(error), kind="error")
