"""The Gradio app: its tabs, and how it is served."""

import os
import threading
import time

import gradio as gr
from starlette.middleware import Middleware

from demo import api, markup, pages, photos, zoo
from demo.server import actions, downloads, files, live, memory, rest
from demo.server.guard import Guard
from demo.tabs import about, compare, leaderboard, neutralise, papers, photo, submission, video
from demo.tabs import live as live_tab
from leaderboard.store import Store


def build(store: Store) -> gr.Blocks:
    with gr.Blocks(title="FER Zoo", analytics_enabled=False, fill_width=True) as blocks:
        pages.view(pages.render("header"), "tabs.js")
        with gr.Tabs(overflow_behavior="wrap"):
            photo.build()
            compare.build()
            neutralise.build()
            live_tab.build()
            video.build()
            leaderboard.build()
            submission.build(store)
            papers.build()
            about.build()
        api.build(store)
    return blocks


def _tidy() -> None:
    """Let go of visitors' files when their time is up."""
    while True:
        files.sweep(files.UNUSED_SECONDS)
        photos.expire()
        time.sleep(30)


def serve(
    host: str | None = None, port: int | None = None, open_browser: bool = False, model: str | None = None
) -> None:
    """Serve until interrupted. With no `host`: loopback, or what GRADIO_SERVER_NAME says, as on a Space."""
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    if model:
        zoo.add(model)
    memory.keep_heap_small()
    files.start()
    threading.Thread(target=zoo.warm_up, daemon=True).start()
    store = Store()
    blocks = build(store).queue(max_size=256)
    routes = [*rest.ROUTES, *actions.ROUTES, *files.ROUTES, *live.ROUTES, *downloads.routes(store)]
    routes += [*leaderboard.routes(store), *submission.ROUTES]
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
        max_threads=1024,  # Gradio's places for calls, in which they only wait for their share
        theme=gr.themes.Default(primary_hue="indigo", neutral_hue="slate", font=fonts[0], font_mono=fonts[1]),
        css_paths=sorted(markup.FOLDER.glob("static/*.css"), key=lambda path: path.name != "style.css"),
        app_kwargs={"routes": routes, "middleware": [Middleware(Guard, routes=tuple(routes))]},
    )
    for task in (store.submissions, _tidy):
        threading.Thread(target=task, daemon=True).start()
    blocks.block_thread()
