"""A checkpoint's `config.json`."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from fer_models.checkpoints.backbone import Backbone
from fer_models.checkpoints.spec import Alignment, Spec
from fer_models.errors import CheckpointError
from fer_models.labels import ALL, check_labels
from fer_models.methods import METHODS

FORMAT = 2


@dataclass(frozen=True)
class Card:
    """What a method says about itself."""

    title: str
    summary: str
    citation: str
    pretraining: str = "none"
    base_model: str = ""  # the Hub repository of the weights that training starts from
    damage: tuple[str, ...] = ()  # what training does to its faces, by the benchmarks' names: blur, noise and so on


@dataclass(frozen=True)
class Scores:
    """On one benchmark's `n` faces, in percent."""

    n: int
    accuracy: float
    mean_recall: float
    recall: dict[str, float]  # by class


@dataclass(frozen=True)
class Config:
    name: str
    method: str
    spec: Spec
    options: dict[str, Any]  # the network's constructor arguments
    card: Card
    parameters: int
    macs: int  # for one face, test-time crops included
    backbone: Backbone | None = None
    license: str = "MIT"
    scores: dict[str, Scores] = field(default_factory=dict)  # by benchmark
    training: dict[str, Any] = field(default_factory=dict)  # data, recipe, hardware, time, curves

    @property
    def labels(self) -> list[str]:
        return list(self.spec.labels)

    @property
    def runs(self) -> list[dict[str, Any]]:
        """The record of each run of the recipe that went into it, from the first."""
        runs = [self.training]
        while runs[0].get("continues"):
            runs.insert(0, runs[0]["continues"])
        return runs

    @property
    def provenance(self) -> str:
        """How it was trained, in a sentence."""
        if "hardware" not in self.training:
            return ""
        short = {"cpu": "the short recipe for CPUs", "gpu": "the full recipe"}.get(
            self.training["budget"], "a trial recipe"
        )
        minutes = " + ".join(f"{run.get('minutes', 0):.0f}" for run in self.runs)
        return f"Trained with {short}: {minutes} minutes on {self.training['hardware']}."

    def to_json(self) -> str:
        fields = asdict(self)
        first = {"format": FORMAT, "name": self.name, "method": self.method, "labels": fields["spec"].pop("labels")}
        return json.dumps(first | fields, indent=1) + "\n"


def read_config(path: Path) -> Config:
    try:
        fields = json.loads(path.read_bytes())
        version = fields.pop("format")
        config = None if version > FORMAT else _from_json(_from_format_1(fields) if version == 1 else fields)
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise CheckpointError(f"{path} is not a FER Zoo config ({error!r}).") from error
    if config is None:
        raise CheckpointError(f"{path} is in a newer format than this release reads. Upgrade fer-zoo.")
    if config.method not in METHODS:
        raise CheckpointError(f"{path} needs the method '{config.method}', which this release lacks.")
    return config


def _from_format_1(fields: dict[str, Any]) -> dict[str, Any]:
    if fields["labels"] != [label for label in ALL if label in fields["labels"]]:
        raise ValueError(f"labels must come from, and keep the order of, {', '.join(ALL)}")
    return fields | {"spec": asdict(Spec())}


def _from_json(fields: dict[str, Any]) -> Config:
    spec, card, backbone = fields["spec"], fields["card"], fields.get("backbone")
    labels = check_labels(fields.pop("labels"))
    parts: dict[str, Any] = {
        "spec": Spec(**spec | {"alignment": Alignment(**spec["alignment"]), "labels": labels}),
        "card": Card(**card | {"damage": tuple(card.get("damage", ()))}),
        "backbone": backbone and Backbone(**backbone),
        "scores": {benchmark: Scores(**scores) for benchmark, scores in fields.get("scores", {}).items()},
    }
    return Config(**fields | parts)
