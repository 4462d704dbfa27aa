"""Expressions over time, for clips and cameras: people keep their numbers and labels don't flicker."""

import math
from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass
from numbers import Real
from typing import TYPE_CHECKING

import numpy as np

from fer_models.errors import InputError
from fer_models.faces.detection import Detection
from fer_models.faces.face import UNCERTAIN, Classifier, Face
from fer_models.faces.geometry import clip_box, shrink
from fer_models.faces.read import Draft, Picture, read_draft
from fer_models.faces.span import WHOLE, Span
from fer_models.faces.threads import ahead
from fer_models.faces.track import Tracker
from fer_models.render import draw_boxes

if TYPE_CHECKING:
    from fer_models.faces.video import Clip

SMOOTHING = 0.25  # seconds: the time constant of the moving average
LEAD = 0.1  # by how much another class must be ahead before the label changes


@dataclass(frozen=True)
class Frame:
    index: int
    seconds: float
    image: np.ndarray
    faces: list[Face]  # each with `person`, `smoothed_label` and `smoothed_probabilities` too

    def annotated(self, long_side: int | None = None) -> np.ndarray:
        return annotate(self.image, self.faces, long_side)


def annotate(rgb: np.ndarray, faces: list[Face], long_side: int | None = None) -> np.ndarray:
    """A copy, no longer than `long_side`, with each face's number and label: in a stream, its smoothed one."""
    shown, marks = shrink(rgb, long_side or max(rgb.shape)).copy(), []
    for number, face in enumerate(faces, start=1):
        label = face.get("smoothed_label", face.label)
        doubt = "?" * face.uncertain
        box = clip_box(np.array(face.box) * len(shown) / len(rgb), *shown.shape[1::-1])
        marks.append((box, label, f"{face.person or number} {label}{doubt}"))
    return draw_boxes(shown, marks, list(faces[0].probabilities) if faces else ())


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


@dataclass(frozen=True)
class _Sighting:
    """Who is where in a frame, before their expressions are read."""

    index: int
    seconds: float
    draft: Draft
    people: dict[int, Detection]
    remembered: set[int]


class Stream:
    """One camera or clip. Give it frames in order, from one thread at a time."""

    def __init__(self, recognizer: Classifier, finest: int = 960) -> None:
        self.recognizer = recognizer
        self._tracker = Tracker(finest)
        self._smoothers: dict[int, Smoother] = {}
        self._frames = 0

    def use(self, recognizer: Classifier) -> None:
        """Change the model; people keep their numbers."""
        if recognizer is not self.recognizer:
            self.recognizer, self._smoothers = recognizer, {}

    def update(self, image: Picture, seconds: float) -> Frame:
        if not (isinstance(seconds, Real) and math.isfinite(seconds)):
            raise InputError(f"seconds must be the frame's time as a number, not {seconds!r}.")
        frame = self._read(self._follow(self._frames, seconds, image))
        self._frames += 1
        return frame

    def _follow(self, index: int, seconds: float, image: Picture) -> _Sighting:
        draft = read_draft(image)
        tracks = self._tracker.update(self.recognizer.detector, draft.rgb, seconds)
        remembered = {track.person for track in self._tracker.tracks}
        return _Sighting(index, seconds, draft, {track.person: track.face for track in tracks}, remembered)

    def _read(self, seen: _Sighting) -> Frame:
        faces = self.recognizer.classify(seen.draft, list(seen.people.values()))
        for person, face in zip(seen.people, faces, strict=True):
            smoother = self._smoothers.setdefault(person, Smoother(face, seen.seconds))
            smoother.update(face, seen.seconds)
            face.update(
                person=person,
                smoothed_label=smoother.label,
                smoothed_probabilities=smoother.average,
                uncertain=smoother.uncertain or face.poorly_seen,
            )
        for forgotten in self._smoothers.keys() - seen.remembered:
            del self._smoothers[forgotten]
        return Frame(seen.index, seen.seconds, seen.draft.rgb, faces)


def frames(
    recognizer: Classifier, clip: "Clip | Picture", span: Span = WHOLE, side_threads: bool | None = None
) -> Generator[Frame]:
    """With `side_threads`, one frame is decoded and another searched while a third's faces are read."""
    from fer_models.faces.video import Clip  # photos and cameras need no FFmpeg

    shots = (clip if isinstance(clip, Clip) else Clip(clip)).read(span)
    if side_threads is None:
        side_threads = recognizer.threads != 1
    stream = Stream(recognizer.for_clips if side_threads else recognizer)
    with closing(ahead(shots) if side_threads else shots) as decoded:
        sightings = (stream._follow(*shot) for shot in decoded)
        with closing(ahead(sightings) if side_threads else sightings) as followed:
            yield from map(stream._read, followed)
