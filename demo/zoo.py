"""The models that the app serves, loaded once and shared by every visitor."""

import threading
from functools import cache

import numpy as np

from fer_models import Recognizer, list_models
from fer_models.checkpoints.files import Config, open_checkpoint
from fer_models.errors import InputError
from fer_models.stream import Stream
from leaderboard.results import shipped_results

_loaded: dict[str, Recognizer] = {}
_loading = threading.Lock()


@cache
def configs() -> dict[str, Config]:
    return {name: open_checkpoint(name).config for name in list_models()}


def title(name: str) -> str:
    """A checkpoint's method and, where it has several checkpoints, the labels that this one gives."""
    config = configs()[name]
    alone = sum(other.method == config.method for other in configs().values()) == 1
    labels = {"ferplus": "FER+", "fer2013": "FER2013"}.get(config.training["data"], config.training["data"])
    return config.card.title if alone else f"{config.card.title}, {labels} labels"


def choices() -> list[tuple[str, str]]:
    return [(title(name), name) for name in configs()]


def accuracy(name: str, benchmark: str) -> float | None:
    return next((r.accuracy for r in shipped_results() if (r.entry.name, r.benchmark) == (name, benchmark)), None)


def recognizer(name: str) -> Recognizer:
    """Shipped models only: a visitor must not be able to name a folder or a repository."""
    if name not in _loaded:
        if name not in configs():
            raise InputError(f"There is no such model. Choose from: {', '.join(configs())}.")
        with _loading:
            if name not in _loaded:
                _loaded[name] = Recognizer(name, threads=1)  # the cores go to visitors, side by side
    return _loaded[name]


def warm_up() -> None:
    """Load what a first visitor would otherwise wait for."""
    blank = np.zeros((48, 48), np.uint8)
    Stream(recognizer(next(iter(configs())))).update(blank, 0)
    import torch

    torch.set_num_threads(1)
    for name in configs():
        recognizer(name).explain(recognizer(name).predict_cropped(blank))
