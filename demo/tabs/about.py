"""About: the methods, their downloads, and the limits."""

import gradio as gr

from demo import clips, pages
from demo.photos import KEPT_SECONDS
from demo.server import files
from fer_models.checkpoints import usage
from fer_models.faces.read import MAX_PIXELS


def build() -> None:
    with gr.Tab("About"):
        pages.view(pages.render("about", usage=usage, clips=clips, files=files, pixels=MAX_PIXELS, kept=KEPT_SECONDS))
