"""Expressions over time, for clips and cameras: people keep their numbers and labels don't flicker."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fer_models.faces.read import Picture, read_draft
from fer_models.faces.track import Tracker
from fer_models.faces.video import Clip
from fer_models.recognizer import Face, Recognizer
from fer_models.render import UNCERTAIN, draw_boxes

SMOOTHING = 0.25  # seconds: the time constant of the moving average
LEAD = 0.1  # by how much another class must be ahead before the label changes


@dataclass(frozen=True)
class Frame:
    index: int
    seconds: float
    image: np.ndarray
    faces: list[Face]  # each with `person`, `smoothed_label` and `smoothed_probabilities` too

    def annotated(self) -> np.ndarray:
        marks = [
            (face.box, face["smoothed_label"], f"{face['person']} {face['smoothed_label']}" + "?" * face["uncertain"])
            for face in self.faces
        ]
        return draw_boxes(self.image.copy(), marks)


class Smoother:
    """One person's moving average, and a label that changes only for a clear lead."""

    def __init__(self, face: Face, seconds: float) -> None:
        self.average, self.label, self.seconds = face.probabilities, face.label, seconds
        self.uncertain = face.probabilities[face.label] < UNCERTAIN

    def update(self, face: Face, seconds: float) -> None:
        keep = math.exp(-max(0, seconds - self.seconds) / SMOOTHING)
        self.average = {k: keep * self.average[k] + (1 - keep) * p for k, p in face.probabilities.items()}
        self.seconds = seconds
        best = max(self.average, key=self.average.__getitem__)
        if self.average[best] > self.average[self.label] + LEAD:
            self.label = best
        self.uncertain = self.average[self.label] < UNCERTAIN + (LEAD if self.uncertain else -LEAD) / 2


class Stream:
    """One camera or clip. Give it frames in order, from one thread at a time."""

    def __init__(self, recognizer: Recognizer, finest: int = 960) -> None:
        self.recognizer = recognizer
        self._tracker = Tracker(finest)
        self._smoothers: dict[int, Smoother] = {}
        self._frames = 0

    def use(self, recognizer: Recognizer) -> None:
        """Change the model; people keep their numbers."""
        if recognizer is not self.recognizer:
            self.recognizer, self._smoothers = recognizer, {}

    def update(self, image: Picture, seconds: float) -> Frame:
        frame = read_draft(image)
        tracks = self._tracker.update(self.recognizer.detector, frame.rgb, seconds)
        faces = self.recognizer.classify(frame, [track.face for track in tracks])
        for track, face in zip(tracks, faces, strict=True):
            smoother = self._smoothers.setdefault(track.person, Smoother(face, seconds))
            smoother.update(face, seconds)
            face.update(
                person=track.person,
                smoothed_label=smoother.label,
                smoothed_probabilities=smoother.average,
                uncertain=smoother.uncertain,
            )
        for forgotten in self._smoothers.keys() - {track.person for track in self._tracker.tracks}:
            del self._smoothers[forgotten]
        self._frames += 1
        return Frame(self._frames - 1, seconds, frame.rgb, faces)


def frames(recognizer: Recognizer, path: Path) -> Iterator[Frame]:
    stream = Stream(recognizer)
    for seconds, rgb in Clip(path):
        yield stream.update(rgb, seconds)
