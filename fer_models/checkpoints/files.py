"""Finding and reading checkpoints, without torch.

A checkpoint is a folder: `config.json`, the weights as fp16 in `model.safetensors`, and `graph.onnx`,
the exported module with every weight left as a named input.
"""

import hashlib
import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file

from fer_models.checkpoints.spec import Spec
from fer_models.errors import CheckpointError
from fer_models.labels import ALL
from fer_models.methods import METHODS

FORMAT = 1
DEFAULT_MODEL = "distilled.ferplus"
HUB_PREFIX = "hf-hub:"
SHIPPED = Path(__file__).parents[1] / "weights"
FILES = CONFIG, WEIGHTS, GRAPH = "config.json", "model.safetensors", "graph.onnx"


@dataclass(frozen=True)
class Card:
    """What a method says about itself."""

    title: str
    summary: str
    citation: str
    pretraining: str = "none"


@dataclass(frozen=True)
class Config:
    name: str
    method: str
    labels: list[str]
    options: dict[str, Any]  # the network's constructor arguments
    card: Card
    parameters: int
    macs: int  # for one face, test-time crops included
    training: dict[str, Any] = field(default_factory=dict)  # data, recipe, hardware, time, curves
    license: str = "MIT"

    @property
    def spec(self) -> Spec:
        return Spec(labels=tuple(self.labels))

    @property
    def provenance(self) -> str:
        """How it was trained, in a sentence."""
        if "hardware" not in self.training:
            return ""
        short = {"cpu": "the short recipe for CPUs", "gpu": "the full recipe"}.get(
            self.training["budget"], "a trial recipe"
        )
        return f"Trained with {short}: {self.training['minutes']:.0f} minutes on {self.training['hardware']}."

    def to_json(self) -> str:
        return json.dumps({"format": FORMAT, **asdict(self)}, indent=1) + "\n"


@dataclass(frozen=True)
class Checkpoint:
    folder: Path
    config: Config

    def tensors(self) -> dict[str, np.ndarray]:
        try:
            tensors = load_file(self.folder / WEIGHTS)
        except (OSError, SafetensorError) as error:
            raise CheckpointError(f"{self.folder / WEIGHTS} can't be read: {error}") from error
        return {name: t.astype(np.float32) if t.dtype.kind == "f" else t for name, t in tensors.items()}

    def digest(self) -> str:
        """SHA-256 of the weights."""
        return hashlib.sha256((self.folder / WEIGHTS).read_bytes()).hexdigest()

    def check_shapes(self, tensors: dict[str, np.ndarray], wanted: dict[str, tuple[int, ...]]) -> None:
        """Refuse weights that are not exactly the network's."""
        faults = {
            "missing": [name for name in wanted if name not in tensors],
            "unexpected": [name for name in tensors if name not in wanted],
            "wrong shape": [name for name, t in tensors.items() if wanted.get(name, t.shape) != t.shape],
            "not finite": [name for name, t in tensors.items() if not np.isfinite(t).all()],
        }
        if found := [f"{fault}: {', '.join(names[:4])}" for fault, names in faults.items() if names]:
            raise CheckpointError(f"{self.folder / WEIGHTS} doesn't fit its network ({'; '.join(found)}).")


def list_models() -> list[str]:
    """The names of the checkpoints that ship with the package, the default first."""
    names = [path.parent.name for method in METHODS for path in sorted(SHIPPED.glob(f"{method}.*/{CONFIG}"))]
    return sorted(names, key=lambda name: name != DEFAULT_MODEL)


def open_checkpoint(model: str | Path) -> Checkpoint:
    """The checkpoint with this name, in this folder, or at `hf-hub:owner/repo[@revision]`."""
    if isinstance(model, str) and model.startswith(HUB_PREFIX):
        from fer_models.checkpoints.hub import download  # slow to import

        folder = download(model.removeprefix(HUB_PREFIX), FILES)
        if missing := [file for file in FILES if not (folder / file).is_file()]:
            raise CheckpointError(f"{model} is not a FER Zoo checkpoint: it lacks {', '.join(missing)}.")
        return Checkpoint(folder, _read_config(folder / CONFIG))
    folder = SHIPPED / model if model in list_models() else Path(model).expanduser()
    if not (folder / CONFIG).is_file():
        raise CheckpointError(
            f"There is no model '{model}'. Give a checkpoint folder or one of: {', '.join(list_models())}."
        )
    return Checkpoint(folder, _read_config(folder / CONFIG))


def _read_config(path: Path) -> Config:
    try:
        fields = json.loads(path.read_bytes())
        newer = fields.pop("format") > FORMAT
        config = None if newer else Config(**fields | {"card": Card(**fields["card"])})
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise CheckpointError(f"{path} is not a FER Zoo config ({error!r}).") from error
    if config is None:
        raise CheckpointError(f"{path} is in a newer format than this release reads. Upgrade fer-zoo.")
    if config.method not in METHODS:
        raise CheckpointError(f"{path} needs the method '{config.method}', which this release lacks.")
    if config.labels != [label for label in ALL if label in config.labels]:
        raise CheckpointError(f"{path}: labels must come from, and keep the order of, {', '.join(ALL)}.")
    return config
