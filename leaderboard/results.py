"""One entry's result on one benchmark, and the result files that ship with the package."""

import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, PositiveFloat, ValidationInfo, field_validator

from fer_models.storage import write_bytes
from leaderboard.benchmarks import BENCHMARKS

SHIPPED = Path(__file__).parent / "results"
OWN = "own-"  # before a dataset's name, in place of a benchmark's, in a result on a user's own faces
FASTEST_MS, SLOWEST_MS = 0.001, 60_000  # the times that are believed, for one face or for the reference
REFERENCE = (
    "The reference is ResNet-18 at 224 pixels on one thread. `fer-zoo evaluate` times it beside your model, "
    "so that times from different machines compare."
)

Tier = Literal["reproduced", "scored", "reported"]
TIERS: dict[Tier, str] = {
    "reproduced": "we ran the model",
    "scored": "we scored uploaded predictions",
    "reported": "its authors' word, under their own protocol",
}


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Filed(Record):
    """A record that has a JSON file of its own."""

    @property
    def file_stem(self) -> str:
        raise NotImplementedError

    def save(self, folder: Path) -> Path:
        path = folder / f"{self.file_stem}.json"
        write_bytes(path, self.model_dump_json().encode() + b"\n")
        return path

    @classmethod
    def all_in(cls, folder: Path) -> list[Self]:
        return [cls.model_validate_json(path.read_bytes()) for path in sorted(folder.glob("*.json"))]


class Metrics(Record):
    """Rates are in percent."""

    faces: int
    accuracy: float
    interval: tuple[float, float]
    mean_recall: float
    recall: dict[str, float] = {}  # of each class that has a face
    macro_f1: float
    calibration_error: float | None  # needs probabilities
    labels: tuple[str, ...] = ()  # the order of `confusion`
    confusion: list[list[int]]  # true class by predicted class; the last column is "none of them"
    correct: str  # one bit per scored face, in base64, for paired tests


def recall_by_class(confusion: list[list[int]], labels: Sequence[str]) -> dict[str, float]:
    rows = enumerate(zip(labels, confusion, strict=True))
    return {label: round(100 * row[index] / sum(row), 2) for index, (label, row) in rows if any(row)}


class Runtime(Record):
    one_face_ms: PositiveFloat
    batched_ms: PositiveFloat | None = None  # per face
    reference_ms: PositiveFloat | None = None  # the reference network, in the same run
    hardware: str = ""

    @property
    def ratio(self) -> float | None:
        return self.one_face_ms / self.reference_ms if self.reference_ms and self.is_credible else None

    @property
    def is_credible(self) -> bool:
        return all(FASTEST_MS <= ms <= SLOWEST_MS for ms in (self.one_face_ms, self.reference_ms) if ms)


class Entry(Record):
    """What holds for a model on every benchmark."""

    name: str
    link: str = ""
    training_data: str = ""
    pretraining: str = ""
    parameters: int | None = None
    macs: int | None = None
    file_bytes: int | None = None
    runtime: Runtime | None = None
    hardware: str = ""  # where there is no runtime to hold it
    damage: tuple[str, ...] = ()  # the benchmarks' kinds of damage that it trained under
    note: str = ""


class Result(Filed):
    format: Literal[1, 2] = 2
    tier: Tier
    benchmark: str
    entry: Entry
    data_sha256: str = ""  # of the pictures and labels that it was scored on
    metrics: Metrics | None = None  # absent from reported and pending results
    reported_accuracy: float | None = None
    id: str = ""  # a submission's; never chosen by the submitter, nor is the owner
    owner: str = ""
    predictions: str = ""  # as a CSV file, so that the result that `evaluate` writes can be submitted

    @field_validator("metrics")
    @classmethod
    def _with_classes(cls, metrics: Metrics | None, info: ValidationInfo) -> Metrics | None:
        """Format 1 leaves the classes' names and recalls to be worked out."""
        if not metrics or metrics.labels or not (benchmark := BENCHMARKS.get(info.data.get("benchmark", ""))):
            return metrics
        recall = recall_by_class(metrics.confusion, benchmark.labels)
        return metrics.model_copy(update={"labels": benchmark.labels, "recall": recall})

    @property
    def accuracy(self) -> float | None:
        return self.metrics.accuracy if self.metrics else self.reported_accuracy

    @property
    def file_stem(self) -> str:
        name = re.sub(r"[^\w.]+", "-", self.entry.name.lower()).strip("-.")
        return f"{name}@{self.benchmark}"


@cache
def shipped_results() -> list[Result]:
    return Result.all_in(SHIPPED)
