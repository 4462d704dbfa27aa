"""Live: the webcam. The page talks to `demo.server.live`."""

import gradio as gr

from demo import pages


def build() -> None:
    with gr.Tab("Live"):
        pages.view(pages.render("live"), "live_drawing.js", "live.js")
