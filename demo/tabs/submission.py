"""The leaderboard tab's form."""

import gradio as gr
from gradio.utils import get_space

from demo import accounts, pages
from demo.photos import KEPT_SECONDS
from demo.server.files import taking
from demo.server.memory import Kept
from fer_models.errors import FerZooError, InputError
from leaderboard import submit as rules
from leaderboard.benchmarks import BENCHMARKS
from leaderboard.predictions import MAX_BYTES
from leaderboard.store import Store


def _hold(event: gr.EventData) -> tuple[Kept | None, str]:
    try:
        with taking(event._data.get("upload"), MAX_BYTES) as file:
            return Kept(file.read_bytes()), pages.render("notice", text=f"{file.name} is ready to submit.", kind="info")
    except FerZooError as error:
        return None, pages.problem(error)


def build(store: Store, benchmark: gr.Dropdown) -> gr.HTML:
    """Returns the place where the outcome is shown."""

    def send(profile: gr.OAuthProfile | None, content: Kept | None, target: str, order: str, *described: str) -> str:
        try:
            owner = accounts.submitter(profile, None)
            if content is None:
                raise InputError("Choose a predictions file first.")
            entry = rules.describe(*described)
            receipt = rules.receipt(rules.submit(store, content.read(), target, entry, owner, order or ""))
        except FerZooError as error:
            return pages.problem(error)
        return pages.render("notice", text=f"{receipt['message']} Its id is {receipt['id']}.", kind="info")

    with gr.Accordion("Submit your model's predictions", open=False):
        pages.view(pages.render("submit", benchmarks=BENCHMARKS, lasting=accounts.storage_lasts()))
        if get_space():
            gr.LoginButton()
        source, content = pages.dropzone("a CSV", ".csv,.tsv,.txt", MAX_BYTES), gr.State(time_to_live=KEPT_SECONDS)
        with gr.Row():
            described = [
                gr.Textbox(label="Name", max_lines=1),
                gr.Textbox(label="Link", placeholder="https://", max_lines=1),
                gr.Textbox(label="Training data", max_lines=1),
            ]
        with gr.Row():
            described += [
                gr.Textbox(label="ms for one face", placeholder="optional", max_lines=1),
                gr.Textbox(label="ms for the reference", placeholder="optional", max_lines=1),
                gr.Textbox(label="Hardware", placeholder="optional", max_lines=1),
            ]
        order = gr.Textbox(label="Label order", placeholder="only for numeric labels: angry,disgust,…", max_lines=1)
        button, outcome = gr.Button("Submit", variant="primary"), pages.view()
    source.upload(_hold, None, [content, outcome], **pages.DIRECT)
    button.click(send, [content, benchmark, order, *described], outcome, **pages.DIRECT)
    return outcome
