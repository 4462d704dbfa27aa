"""One face's result, and what gives such results."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

from fer_models.checkpoints.files import Checkpoint
from fer_models.checkpoints.spec import Spec
from fer_models.faces.align import Portrait
from fer_models.faces.detect import Detector
from fer_models.faces.detection import TRUSTED, Detection
from fer_models.faces.read import Draft, Picture

UNCERTAIN = 0.5  # a verdict less likely than all the other classes together is uncertain
TRUSTED_YAW, TRUSTED_PITCH = 45, 35  # degrees; so is that on a face turned further


class Face(dict[str, Any]):
    """One face's result. It is a dict of plain values, so `json.dumps` takes it as it is."""

    portrait: Portrait  # its own pixels, from which any model can cut its crop
    spec: Spec  # of the model that gave this result
    crop: np.ndarray  # what that model saw, as uint8

    @property
    def transform(self) -> np.ndarray:
        """2×3, from the photo to the crop."""
        return self.portrait.transform(self.spec)

    @property
    def label(self) -> str:
        return self["label"]

    @property
    def probabilities(self) -> dict[str, float]:
        return self["probabilities"]

    @property
    def box(self) -> tuple[int, int, int, int]:
        """x, y, w, h, inside the upright photo."""
        return self["box"]

    @property
    def landmarks(self) -> list[tuple[float, float]]:
        """Eyes, nose tip and mouth corners; empty for a supplied box in which no face was seen."""
        return self["landmarks"]

    @property
    def score(self) -> float | None:
        """How surely this is a face, up to 1; None where none was seen or looked for."""
        return self["score"]

    @property
    def pose(self) -> tuple[float, float, float] | None:
        """Yaw, pitch and roll in degrees: to the viewer's right, up, and clockwise. None with no landmarks."""
        return self["pose"]

    @property
    def mesh(self) -> np.ndarray | None:
        """x and y of 128 points on the outline, lips, eyes, brows, nose and cheeks. None with no landmarks."""
        return None if self.portrait.mesh is None else self.portrait.mesh[:, :2]

    @property
    def poorly_seen(self) -> bool:
        """Turned too far, or too hidden or blurred, for its expression to be trusted."""
        if self.pose is None or self.score is None:
            return False
        return abs(self.pose[0]) > TRUSTED_YAW or abs(self.pose[1]) > TRUSTED_PITCH or self.score < TRUSTED

    @property
    def uncertain(self) -> bool:
        """Its label, or in a stream its smoothed label, is less likely than not, or it is poorly seen."""
        return self["uncertain"]

    @property
    def person(self) -> int | None:
        """The number that follows this face through a clip or a stream."""
        return self.get("person")


class Classifier(Protocol):
    """What streams and tables need of a `Recognizer`, which calls them in turn."""

    checkpoint: Checkpoint
    name: str
    labels: list[str]
    spec: Spec
    threads: int | None

    @property
    def detector(self) -> Detector: ...

    @property
    def for_clips(self) -> "Classifier": ...

    def classify(self, draft: Draft, detections: Sequence[Detection]) -> list[Face]: ...

    def predict(self, image: Picture) -> list[Face]: ...

    def predict_draft(self, draft: Draft) -> list[Face]: ...

    def predict_cropped(self, image: Picture) -> Face: ...
