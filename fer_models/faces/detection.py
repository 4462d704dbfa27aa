"""Where a face is, and how it is turned."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fer_models.faces import points
from fer_models.faces.geometry import overlap

TRUSTED = 0.9  # the score of a face that is clearly seen


@dataclass(frozen=True)
class Detection:
    """In the photo's pixels, with pixel i covering i to i + 1. The box may reach outside the photo."""

    box: np.ndarray  # x, y, w, h, with the face level; it turns with the face about its centre
    landmarks: np.ndarray | None = None  # (5, 2): eyes, nose tip, mouth corners; the viewer's left first
    score: float = 0.0
    mesh: np.ndarray | None = None  # (128, 3): x, y, and depth away from the camera

    @staticmethod
    def of_mesh(mesh: np.ndarray, score: float) -> "Detection":
        landmarks = points.five(mesh)
        return Detection(points.box(mesh, points.tilt(landmarks)), landmarks, score, mesh)

    @cached_property
    def centre(self) -> np.ndarray:
        return self.box[:2] + self.box[2:] / 2

    @cached_property
    def size(self) -> float:
        return math.sqrt(self.box[2] * self.box[3])

    @cached_property
    def tilt(self) -> float:
        """Of the line through the eyes, in radians."""
        return 0 if self.landmarks is None else points.tilt(self.landmarks)

    @property
    def bounds(self) -> np.ndarray:
        """x, y, w, h along the photo's own axes, around the oval that fills the box."""
        (x, y), (w, h), cos, sin = self.centre.tolist(), self.box[2:].tolist(), math.cos(self.tilt), math.sin(self.tilt)
        w, h = math.hypot(w * cos, h * sin), math.hypot(w * sin, h * cos)
        return np.array([x - w / 2, y - h / 2, w, h])

    def scaled(self, factor: float) -> "Detection":
        if factor == 1:
            return self
        landmarks, mesh = (None if places is None else places * factor for places in (self.landmarks, self.mesh))
        return Detection(self.box * factor, landmarks, self.score, mesh)


def distinct(faces: list[Detection]) -> list[Detection]:
    """Of faces that mostly cover each other, the surest."""
    kept: list[Detection] = []
    boxes = np.empty((len(faces), 4))
    for face in sorted(faces, key=lambda face: -face.score):
        if not kept or not (overlap(face.box, boxes[: len(kept)]) > 0.6).any():
            boxes[len(kept)] = face.box
            kept.append(face)
    return kept
