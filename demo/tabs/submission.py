"""Submit. The file stays in the browser until the form is sent, and travels with it."""

from functools import partial
from typing import Any

import gradio as gr
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from demo import accounts, pages
from demo.server import actions
from demo.server.visitors import on_space
from leaderboard import submit as rules
from leaderboard.benchmarks import BENCHMARKS
from leaderboard.predictions import MAX_BYTES
from leaderboard.results import REFERENCE
from leaderboard.store import Store

_DESCRIBED = ("name", "link", "training_data", "runtime_ms", "reference_ms", "hardware")


def _standing(request: Request) -> Response:
    """What can change while the app runs."""
    keyless = [name for name, benchmark in BENCHMARKS.items() if not benchmark.has_key()]
    return JSONResponse(
        {"account": accounts.signed_in(request), "keyless": keyless}, headers={"Cache-Control": "no-store"}
    )


ROUTES = [Route("/submit/standing", _standing)]


def _send(store: Store, action: actions.Action) -> dict[str, Any]:
    owner, fields = accounts.submitter(accounts.signed_in(action.request)), action.fields
    entry = rules.describe(*(fields.get(name, "") for name in _DESCRIBED))
    with action.file() as path:
        content = path.read_bytes()
    benchmark, order = fields.get("benchmark", ""), fields.get("label_order", "")
    result = rules.submit(store, content, benchmark, entry, owner, order, action.file_name)
    return {"receipt": pages.render("submit_receipt", receipt=rules.receipt(result), file=action.file_name)}


def build(store: Store) -> None:
    actions.on("submit", partial(_send, store), limit=MAX_BYTES)
    with gr.Tab("Submit"):
        if on_space():
            gr.LoginButton(visible=False, icon=None)  # only with one does Gradio serve the routes of the login
        page = pages.render(
            "submit",
            benchmarks=BENCHMARKS,
            reference=REFERENCE,
            limit=MAX_BYTES,
            on_space=on_space(),
            lasting=accounts.storage_lasts(),
        )
        pages.view(page, "submit.js")
