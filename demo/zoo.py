"""The models that the app serves, loaded once and shared by every visitor."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from tqdm import tqdm

from fer_models import DEFAULT_MODEL, FerZooError, Recognizer, list_models
from fer_models.checkpoints.config import Config
from fer_models.checkpoints.files import Checkpoint, open_checkpoint
from fer_models.errors import InputError
from leaderboard.results import shipped_results

WARM_UP_AFTER = 4  # seconds in which the first visitor has the server to themselves


@dataclass
class Loading:
    status: str
    done: float | None = None
    error: Exception | None = None
    ended: threading.Event = field(default_factory=threading.Event)


_default, _shipped = DEFAULT_MODEL, list_models()
_loaded: dict[str, Recognizer] = {}
_loading: dict[str, Loading] = {}


@cache
def checkpoints() -> dict[str, Checkpoint]:
    """By the names that visitors may give: they must not be able to name a folder or a repository."""
    return {name: open_checkpoint(name) for name in _shipped}


def add(model: str) -> None:
    """Serve this model too, as the default. It is loaded now, so that a bad one stops the app before it starts."""
    global _default
    loaded = Recognizer(model, threads=1)
    name = loaded.name
    _default = f"{name} (own)" if name in _shipped and model != name else name
    checkpoints()[_default], _loaded[_default] = loaded.checkpoint, loaded


def default() -> str:
    return _default


def config(name: str) -> Config:
    return checkpoints()[name].config


def names() -> list[str]:
    """The default first, and large models last, where the arrow keys don't pass over them and start a download."""
    return sorted(checkpoints(), key=lambda name: (name != _default, is_large(name)))


def is_shipped(name: str) -> bool:
    return name in _shipped


def is_large(name: str) -> bool:
    return config(name).backbone is not None


def is_at_hand(name: str) -> bool:
    """A model with a large backbone is used only once a visitor has picked it."""
    return name in _loaded or not is_large(name)


def title(name: str) -> str:
    """A checkpoint's method and, where it has several checkpoints, the labels that this one gives."""
    if not is_shipped(name):
        return name
    card, data = config(name).card, config(name).training.get("data", "")
    alone = sum(config(other).method == config(name).method for other in _shipped) == 1
    labels = {"ferplus": "FER+", "fer2013": "FER2013"}.get(data, data)
    return card.title if alone else f"{card.title}, {labels} labels"


def accuracy(name: str, benchmark: str) -> float | None:
    return next((r.accuracy for r in shipped_results() if (r.entry.name, r.benchmark) == (name, benchmark)), None)


def _load(name: str, loading: Loading) -> None:
    class Bar(tqdm):
        def display(self, *_: Any, **__: Any) -> None:
            loading.done = min(1, self.n / self.total) if self.total else None

    try:
        if backbone := config(name).backbone:
            backbone.fetch(Bar)
        loading.status, loading.done = f"Loading {title(name)}", None
        _loaded[name] = Recognizer(checkpoints()[name].folder, threads=1)  # visitors share the cores
    except Exception as error:
        loading.error = error
    finally:
        del _loading[name]
        loading.ended.set()


def recognizer(name: str | None = None, tell: Callable[[str | None, float | None], object] | None = None) -> Recognizer:
    """`tell` hears how loading is going. If it raises, the caller stops waiting, and the loading goes on."""
    name = name or _default
    if name in _loaded:
        return _loaded[name]
    if name not in checkpoints():
        raise InputError(f"There is no such model. Choose from: {', '.join(names())}.")
    mine = Loading(f"Loading {title(name)}")
    if checkpoints()[name].download_bytes and (backbone := config(name).backbone):
        mine.status = f"The server is downloading {title(name)} ({backbone.amount}), which it does only once"
    if (loading := _loading.setdefault(name, mine)) is mine:
        threading.Thread(target=_load, args=(name, mine), daemon=True).start()
    while not loading.ended.wait(0.1):
        if tell:
            tell(loading.status, loading.done)
    if loading.error:
        raise loading.error
    if tell:
        tell(None, None)
    return _loaded[name]


def detector() -> str:
    """Its name, once the default model can predict."""
    return recognizer().detector.name


def warm_up() -> None:
    """Load what a first visitor would otherwise wait for, the most likely first."""
    with suppress(FerZooError):  # a visitor is told
        recognizer().predict(Path(__file__).parent / "examples" / "both.jpg")
    time.sleep(WARM_UP_AFTER)
    for name in filter(is_at_hand, names()):
        recognizer(name)
