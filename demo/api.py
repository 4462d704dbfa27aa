"""The named endpoints that `gradio_client` can call."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, cast

import gradio as gr
from gradio import FileData
from starlette.requests import HTTPConnection

from demo import accounts, clips, photos, zoo
from demo.server.files import CLIP_BYTES, PHOTO_BYTES, taking
from demo.server.visitors import CALLS, CLIPS, Share
from fer_models import FerZooError
from fer_models.analysis import Reading
from leaderboard import board
from leaderboard import submit as rules
from leaderboard.predictions import MAX_BYTES
from leaderboard.store import Store


def _path(file: Any) -> object:
    return file.get("path") if isinstance(file, dict) else None


def _publish(function: Callable[..., Any], share: Share) -> None:
    """Calls wait in their address's share, not in Gradio's queue, which everyone has in common."""

    @functools.wraps(function)
    async def endpoint(request: gr.Request, *arguments: Any) -> Any:
        try:
            return await share.run(cast(HTTPConnection, request), function, *arguments)
        except FerZooError as error:  # Gradio would hide the message
            raise gr.Error(str(error), print_exception=False) from None

    # Gradio hands over the request where the signature asks for one.
    signature = inspect.signature(function)
    first = inspect.Parameter("request", inspect.Parameter.POSITIONAL_OR_KEYWORD, annotation=gr.Request)
    endpoint.__signature__ = signature.replace(parameters=[first, *signature.parameters.values()])  # type: ignore[attr-defined]
    endpoint.__annotations__ = {"request": gr.Request} | function.__annotations__
    gr.api(endpoint, api_name=function.__name__, concurrency_limit=None)


def build(store: Store) -> None:
    def predict(image: FileData, model: str = zoo.default()) -> list[dict]:
        """Every face in a photo, as `fer-zoo predict --format json` gives them."""
        with taking(_path(image), PHOTO_BYTES) as file:
            return photos.records(file, file.name, str(model))

    def predict_video(video: FileData, model: str = zoo.default()) -> list[dict]:
        """Every face in every frame of a clip."""
        with taking(_path(video), CLIP_BYTES) as file:
            frames = clips.frames(file, zoo.recognizer(str(model)))
            return [record for frame, _ in frames for record in Reading.of(file.name, frame).records()]

    def models() -> list[str]:
        """The names that `model` takes."""
        return zoo.names()

    def leaderboard(benchmark: str = "fer2013") -> list[dict]:
        """One benchmark's rows, as `fer-zoo leaderboard --format json` gives them."""
        return board.table(store, str(benchmark))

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
        owner = accounts.submitter(profile.username if profile else "", token)
        entry = rules.describe(name, link, training_data, runtime_ms, reference_ms, hardware)
        return rules.receipt(
            rules.submit(store, content, str(benchmark), entry, owner, str(label_order or ""), file.name)
        )

    def withdraw(id: str, profile: gr.OAuthProfile | None = None, token: gr.OAuthToken | None = None) -> str:
        """For maintainers: take a submission off the board."""
        accounts.check_maintainer(accounts.submitter(profile.username if profile else "", token))
        return f"Withdrew {rules.withdraw(store, str(id)).entry.name}."

    for function in (predict, predict_video, models, leaderboard, submit, withdraw):
        _publish(function, CLIPS if function is predict_video else CALLS)
