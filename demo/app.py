"""The Gradio app: its tabs, and how it is served."""

import os
import threading

import gradio as gr
from starlette.middleware import Middleware

from demo import api, zoo
from demo.pages import render, static
from demo.server import downloads, files, live, memory
from demo.server.guard import Guard
from demo.session import KEPT_SECONDS
from demo.tabs import about, compare, leaderboard, neutralise, papers, photo, video
from demo.tabs import live as live_tab
from leaderboard.store import Store


def build(store: Store) -> gr.Blocks:
    with gr.Blocks(title="FER Zoo", analytics_enabled=False, fill_width=True) as blocks:
        gr.HTML(render("header"))
        shared = gr.State(time_to_live=KEPT_SECONDS)  # the photo, which three tabs look at
        with gr.Tabs():
            photo.build(shared)
            compare.build(shared)
            neutralise.build(shared)
            live_tab.build()
            video.build()
            leaderboard.build(store)
            papers.build()
            about.build()
        api.build(store)
    return blocks


def serve(host: str | None = None, port: int | None = None, open_browser: bool = False) -> None:
    """Serve until interrupted. With no `host`: loopback, or what GRADIO_SERVER_NAME says, as on a Space."""
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    memory.keep_heap_small()
    files.start()
    store = Store()
    blocks = build(store).queue(max_size=256)
    fonts = ("system-ui", "sans-serif"), ("ui-monospace", "monospace")  # the themes' own come from Google
    blocks.launch(
        server_name=host,
        server_port=port,
        inbrowser=open_browser,
        prevent_thread_lock=True,
        share=False,
        ssr_mode=False,
        run_history=False,
        enable_monitoring=False,
        footer_links=["api", "gradio"],
        state_session_capacity=200,
        theme=gr.themes.Default(primary_hue="indigo", neutral_hue="slate", font=fonts[0], font_mono=fonts[1]),
        css=static("style.css") + render("colours"),
        app_kwargs={
            "routes": [*files.ROUTES, *live.ROUTES, *downloads.routes(store)],
            "middleware": [Middleware(Guard)],
        },
    )
    for warm_up in (zoo.warm_up, store.submissions):
        threading.Thread(target=warm_up, daemon=True).start()
    blocks.block_thread()
