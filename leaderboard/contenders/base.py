"""A model of any kind as one function, and what its output means."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from fer_models.checkpoints.spec import Spec
from fer_models.errors import InputError
from fer_models.faces.align import cut_faces
from fer_models.labels import canonical
from leaderboard.predictions import Predictions
from leaderboard.results import Entry

BATCH = 64


@dataclass(frozen=True)
class Contender:
    """`function` takes N crops of `spec` and gives N names, N dicts, or N rows in the order of `labels`."""

    entry: Entry
    function: Callable[[np.ndarray], Any]
    labels: Sequence[str]
    spec: Spec
    checkpoint: str | Path | None = None  # its name or folder, if it is one of ours

    def predict(self, faces: np.ndarray) -> Predictions:
        """For faces at their own resolution, which are cut a batch at a time."""
        output = []
        for start in tqdm(range(0, len(faces), BATCH), self.entry.name, delay=2, disable=None, leave=False):
            answer = self.function(cut_faces(faces[start : start + BATCH], self.spec))
            output += list(answer) if np.iterable(answer) else [answer]
        if len(output) != len(faces):
            raise InputError(f"{self.entry.name} gave {len(output):,} answers for {len(faces):,} faces.")
        if isinstance(output[0], str):
            return Predictions.from_labels(class_names(output))
        labels = self.labels
        if isinstance(output[0], dict):
            labels = list(dict.fromkeys(name for row in output for name in row))
            output = [[row.get(name, 0) for name in labels] for row in output]
        if not labels:
            raise InputError(f"Give --labels: the order of {self.entry.name}'s classes can't be guessed.")
        rows, labels = np.array(output, np.float64), class_names(labels)
        if len(set(labels)) < len(labels):
            raise InputError(f"Two of {self.entry.name}'s outputs name the same class.")
        if rows.shape == (len(faces),) and np.isin(rows, range(len(labels))).all():
            return Predictions.from_labels([labels[int(index)] for index in rows])
        if rows.shape != (len(faces), len(labels)) or not np.isfinite(rows).all():
            raise InputError(f"{self.entry.name} must give {len(labels)} finite scores a face, not {rows.shape[1:]}.")
        if rows.min() < 0 or not any(np.allclose(rows.sum(1), whole, rtol=0.05) for whole in (1, 100)):
            rows = np.exp(rows - rows.max(1, keepdims=True))  # logits
        return Predictions.from_probabilities(rows / rows.sum(1, keepdims=True), labels)


def class_names(names: Sequence[object]) -> list[str]:
    """With each expression under its one spelling."""
    return [canonical(name) or name for name in map(str, names)]
