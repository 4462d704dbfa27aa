"""The named endpoints that `gradio_client` can call."""

from typing import Any

import gradio as gr
from gradio import FileData

from demo import accounts, clips, zoo
from demo.pages import with_clear_errors
from demo.records import clip_records, photo_records
from demo.server.files import CLIP_BYTES, PHOTO_BYTES, taking
from fer_models import DEFAULT_MODEL
from leaderboard import board
from leaderboard import submit as rules
from leaderboard.benchmarks import get_benchmark
from leaderboard.predictions import MAX_BYTES
from leaderboard.store import Store


def _path(file: Any) -> object:
    return file.get("path") if isinstance(file, dict) else None


def predict(image: FileData, model: str = DEFAULT_MODEL) -> list[dict]:
    """Every face in a photo, as `fer-zoo predict --format json` gives them."""
    with taking(_path(image), PHOTO_BYTES) as file:
        return photo_records(file.name, zoo.recognizer(str(model)).predict(file))


def predict_video(request: gr.Request, video: FileData, model: str = DEFAULT_MODEL) -> list[dict]:
    """Every face in every frame of a clip."""
    with taking(_path(video), CLIP_BYTES) as file, clips.quota.held_by(request):
        return [record for frame in clips.frames(file, str(model)) for record in clip_records(file.name, frame)]


def models() -> list[str]:
    """The names that `model` takes."""
    return list(zoo.configs())


def build(store: Store) -> None:
    def leaderboard(benchmark: str = "fer2013") -> list[dict]:
        """One benchmark's rows, as `fer-zoo leaderboard --format json` gives them."""
        return board.rows(board.results(store, get_benchmark(str(benchmark)).name))

    def submit(
        predictions: FileData,
        benchmark: str,
        name: str,
        link: str = "",
        training_data: str = "",
        label_order: str = "",
        runtime_ms: float | None = None,
        reference_ms: float | None = None,
        hardware: str = "",
        profile: gr.OAuthProfile | None = None,
        token: gr.OAuthToken | None = None,
    ) -> dict:
        """Hand in a predictions CSV and get its score."""
        with taking(_path(predictions), MAX_BYTES) as file:
            content = file.read_bytes()
        owner = accounts.submitter(profile, token)
        entry = rules.describe(name, link, training_data, runtime_ms, reference_ms, hardware)
        return rules.receipt(rules.submit(store, content, str(benchmark), entry, owner, str(label_order or "")))

    def withdraw(id: str, profile: gr.OAuthProfile | None = None, token: gr.OAuthToken | None = None) -> str:
        """For maintainers: take a submission off the board."""
        accounts.check_maintainer(accounts.submitter(profile, token))
        return f"Withdrew {rules.withdraw(store, str(id)).entry.name}."

    for function in (predict, predict_video, models, leaderboard, submit, withdraw):
        queue = clips.QUEUE if function is predict_video else {"concurrency_limit": 4}
        gr.api(with_clear_errors(function), api_name=function.__name__, **queue)
