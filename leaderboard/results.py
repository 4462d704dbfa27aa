"""One entry's result on one benchmark, and the result files that ship with the package."""

import re
from functools import cache
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, PositiveFloat

from fer_models.storage import write_bytes

SHIPPED = Path(__file__).parent / "results"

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
    macro_f1: float
    calibration_error: float | None  # needs probabilities
    confusion: list[list[int]]  # true class by predicted class; the last column is "none of them"
    correct: str  # one bit per scored face, in base64, for paired tests


class Runtime(Record):
    one_face_ms: PositiveFloat
    batched_ms: PositiveFloat | None = None  # per face
    reference_ms: PositiveFloat | None = None  # the reference network, in the same run
    hardware: str = ""

    @property
    def ratio(self) -> float | None:
        return self.one_face_ms / self.reference_ms if self.reference_ms else None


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
    note: str = ""


class Result(Filed):
    format: Literal[1] = 1
    tier: Tier
    benchmark: str
    entry: Entry
    data_sha256: str = ""
    metrics: Metrics | None = None  # absent from reported and pending results
    reported_accuracy: float | None = None
    id: str = ""  # a submission's; never chosen by the submitter, nor is the owner
    owner: str = ""

    @property
    def accuracy(self) -> float | None:
        return self.metrics.accuracy if self.metrics else self.reported_accuracy

    @property
    def file_stem(self) -> str:
        return f"{re.sub(r'[^a-z0-9_.]+', '-', self.entry.name.lower()).strip('-.')}@{self.benchmark}"


@cache
def shipped_results() -> list[Result]:
    return Result.all_in(SHIPPED)
