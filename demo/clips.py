"""Clips that visitors send, by page or API: the limits on them, and the timeline drawn from them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from demo import zoo
from demo.server.visitors import Quota
from fer_models.errors import InputError
from fer_models.faces.video import Clip
from fer_models.stream import Frame

MAX_SECONDS, MAX_FRAMES, MAX_PIXELS = 300, 18_000, 4096 * 2304
# Gradio runs this many clips at once, and an address may have half of them.
QUEUE: dict[str, Any] = {"concurrency_id": "clips", "concurrency_limit": 4}
quota = Quota(2, "clips")


def frames(file: Path, model: str, progress: Callable[[float], object] = lambda _: None) -> Iterator[Frame]:
    too_long = InputError(f"{file} is over the limit of {MAX_SECONDS // 60} minutes or {MAX_FRAMES:,} frames.")
    seconds = Clip(file, MAX_PIXELS).seconds  # browsers' recordings don't state it
    if seconds and seconds > MAX_SECONDS + 1:
        raise too_long
    for frame in zoo.recognizer(model).predict_video(file):
        if frame.seconds > MAX_SECONDS + 1 or frame.index >= MAX_FRAMES:
            raise too_long
        progress(min(1, frame.seconds / (seconds or MAX_SECONDS)))
        yield frame


@dataclass
class Spell:
    label: str
    start: float
    end: float


@dataclass
class Timeline:
    """For each person, a picture and the spells of one expression."""

    seconds: float = 0.0
    spells: dict[int, list[Spell]] = field(default_factory=dict)
    portraits: dict[int, Any] = field(default_factory=dict)

    def add(self, frame: Frame) -> None:
        for face in frame.faces:
            self.portraits.setdefault(face["person"], face.crop.copy())
            spells = self.spells.setdefault(face["person"], [])
            in_sight = bool(spells) and spells[-1].end == self.seconds
            if in_sight:
                spells[-1].end = frame.seconds
            if not in_sight or spells[-1].label != face["smoothed_label"]:
                spells.append(Spell(face["smoothed_label"], frame.seconds, frame.seconds))
        self.seconds = frame.seconds
