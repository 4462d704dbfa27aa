"""An experiment's result file, and the ones that ship with the package."""

import re
import statistics
from functools import cache
from pathlib import Path
from typing import Literal

from leaderboard.papers.experiments import MEAN_RECALL, Kind
from leaderboard.results import Filed, Record

SHIPPED = Path(__file__).parent / "results"


class Fold(Record):
    """One run. Rates are in percent of its test faces."""

    faces: int
    accuracy: float
    rivals: dict[str, float]  # the same network, read in simpler ways
    nearest_picture: float  # answering with the label of the training picture closest in pixels
    same_person: float | None  # also in training; unknown where a dataset names no people
    same_picture: float | None  # also in training, itself or as an augmented copy
    neutral_from: str
    hardware: str
    cpu_seconds: float


class Finding(Filed):
    format: Literal[1] = 1
    method: str
    dataset: str
    kind: Kind
    variant: str
    protocol: str
    budget: str
    data_sha256: str
    folds: list[Fold]

    def mean(self, field: str = "accuracy") -> float | None:
        values = [getattr(fold, field) for fold in self.folds]
        return None if None in values else round(statistics.fmean(values), 2)

    @property
    def measure(self) -> str:
        """What its folds' `accuracy` is."""
        return MEAN_RECALL if self.protocol.endswith(MEAN_RECALL) else "accuracy"

    @property
    def spread(self) -> float | None:
        """The standard deviation over folds."""
        return round(statistics.stdev(fold.accuracy for fold in self.folds), 2) if len(self.folds) > 1 else None

    @property
    def file_stem(self) -> str:
        part = re.sub(r"\W+", "-", self.variant.lower()) if self.kind == "ablation" else self.kind
        return f"{self.method}@{self.dataset}.{part}"


@cache
def shipped_findings() -> list[Finding]:
    return Finding.all_in(SHIPPED)
