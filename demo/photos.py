"""Visitors' photos, read once for every tab, face, class and model that looks at them.

What is kept is only a cache. The browser has the file, and sends it again if it is no longer here.
"""

import secrets
import threading
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from cachetools import TTLCache

from demo import zoo
from demo.markup import data_url
from demo.server.actions import Action, Gone
from fer_models import Face
from fer_models.analysis import readings
from fer_models.checkpoints.explain import Explanation
from fer_models.errors import InputError
from fer_models.faces.detect import FINEST
from fer_models.faces.geometry import shrink
from fer_models.faces.read import Source, has_several, opening, read_draft

KEPT_SECONDS, KEPT_BYTES = 900, 150_000_000  # since the last use; of all visitors' photos together
MAX_PAGES = 32  # or frames, of one picture sent to the API
PREVIEW = 1000  # long side
EXAMPLES = {"eileen_collins": "Eileen Collins", "grace_hopper": "Grace Hopper", "both": "Both portraits"}


@dataclass(frozen=True)
class Photo:
    name: str
    content: bytes  # decoded again where every pixel is needed
    preview: str  # a data URL
    size: tuple[int, int]  # of the original, which the faces' boxes refer to
    faces: list[Face]
    several: bool  # frames or pages, of which this is the first
    verdicts: dict[str, list[Face]] = field(default_factory=dict)  # by model
    explanations: dict[str, tuple[object, Explanation]] = field(default_factory=dict)  # each model's latest

    def weight(self) -> int:
        pixels = sum(face.portrait.pixels.nbytes + face.crop.nbytes for face in self.faces)
        return min(KEPT_BYTES, len(self.content) + len(self.preview) + pixels)

    def chosen(self, action: Action) -> int:
        """The face that was picked, or else the largest."""
        numbers = range(len(self.faces))
        if action.fields.get("face", "") in map(str, numbers):
            return int(action.fields["face"])
        return max(numbers, key=lambda number: self.faces[number].box[2])

    def explain(self, action: Action, model: str, label: str | None = None, slow: bool = False) -> Explanation | None:
        """Of the chosen face. A `slow` one is None until the page, having shown the rest, asks for the `next` step."""
        wanted, (asked, why) = (self.chosen(action), label), self.explanations.get(model, (None, None))
        if asked == wanted:
            return why
        if slow and "next" not in action.fields:
            return None
        why = zoo.recognizer(model, action.tell).explain(self.faces[wanted[0]], label)
        self.explanations[model] = wanted, why
        return why


_kept: TTLCache[str, Photo] = TTLCache(KEPT_BYTES, KEPT_SECONDS, getsizeof=Photo.weight)
_lock = threading.Lock()


def example(key: str) -> Path:
    if key not in EXAMPLES:
        raise InputError("There is no such example.")
    return Path(__file__).parent / "examples" / f"{key}.jpg"


def _read(file: Path, name: str) -> Photo:
    draft = read_draft(file, FINEST)
    with opening(Source.of(file, name)) as image:
        several = has_several(image)
    faces = zoo.recognizer().predict_draft(draft)
    preview = data_url(np.ascontiguousarray(shrink(draft.rgb, PREVIEW)))
    return Photo(name, file.read_bytes(), preview, draft.size, faces, several, {zoo.default(): list(faces)})


def keep(action: Action) -> dict[str, Any]:
    """Read an upload or an example, and answer with the key that only this visitor then has."""
    if "example" in action.fields:
        photo = _read(file := example(action.fields["example"]), file.name)
    else:
        with action.file() as file:
            photo = _read(file, action.file_name)
    with _lock:
        _kept.pop(action.fields.get("replaces", ""), None)
        _kept[key := secrets.token_hex(16)] = photo
    return {"key": key}


def kept(action: Action) -> Photo:
    with _lock:
        if (photo := _kept.get(key := action.fields.get("key", ""))) is None:
            raise Gone("The server is too busy to hold your photo.")
        _kept[key] = photo  # its time starts again
    return photo


def records(picture: Path | bytes, source: str, model: str | None) -> list[dict[str, Any]]:
    """What both APIs answer. Nothing is kept."""
    found, name = [], source or "The image"
    for page, reading in enumerate(readings(zoo.recognizer(model), picture, name)):
        if reading.error or page == MAX_PAGES:
            raise InputError(reading.error or f"{name} has more than {MAX_PAGES} frames or pages. Send it as a clip.")
        found += replace(reading, source=source).records()
    return found


def expire() -> None:
    with _lock:
        _kept.expire()
