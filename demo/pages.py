"""The parts of the page. Gradio lays them out; their state is in the browser, and `server.actions` answers them."""

import gradio as gr
import numpy as np

from demo import zoo
from demo.markup import data_url, render, static, templates
from fer_models.render import heat_layer

__all__ = ["render", "static", "view"]

templates.globals |= {"zoo": zoo, "HEAT_KEY": data_url(heat_layer(np.linspace(0, 1, 64, dtype=np.float32)[None]))}


def view(html: str = "", *scripts: str) -> gr.HTML:
    """The scripts run once, in one scope with `page.js`."""
    code = "\n".join(map(static, ("page.js", *scripts))) if scripts else None
    return gr.HTML(html, js_on_load=code, apply_default_css=False)
