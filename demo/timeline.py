"""Who showed which expression when. `templates/timeline.html` draws it."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from demo.markup import square_around
from fer_models.faces.geometry import shrink
from fer_models.stream import Frame

PORTRAIT = 128  # pixels


@dataclass
class Spell:
    label: str
    start: float
    end: float


class Timeline:
    """For each person, a picture and the spells of one expression.

    A frame lasts until the next one, and the last as long as the one before it.
    """

    def __init__(self) -> None:
        self.start = self.end = 0.0
        self.labels: list[str] = []  # the model's, which decide the colours
        self.spells: dict[int, list[Spell]] = {}
        self.portraits: dict[int, np.ndarray] = {}
        self._last: float | None = None
        self._in_sight: dict[int, Spell] = {}

    def add(self, frame: Frame) -> None:
        if self._last is None:
            self.start = self._last = frame.seconds
        self.end, self._last = 2 * frame.seconds - self._last, frame.seconds
        before, self._in_sight = self._in_sight, {}
        for spell in before.values():
            spell.end = frame.seconds
        for face in frame.faces:
            person, label = face["person"], face["smoothed_label"]
            if person not in self.portraits:
                self.labels = list(face.get("probabilities", ()))
                self.portraits[person] = shrink(square_around(frame.image, face["box"], 1.2), PORTRAIT).copy()
            if person not in before or (spell := before[person]).label != label:
                self.spells.setdefault(person, []).append(spell := Spell(label, frame.seconds, self.end))
            spell.end, self._in_sight[person] = self.end, spell

    def shares(self, person: int) -> dict[str, float]:
        """Of the time that this person was in sight, the largest first."""
        seconds: dict[str, float] = defaultdict(float)
        for spell in self.spells[person]:
            seconds[spell.label] += spell.end - spell.start
        total = sum(seconds.values())
        ranked = sorted(seconds.items(), key=lambda item: -item[1])
        return {label: part / total if total else 1 / len(ranked) for label, part in ranked}
