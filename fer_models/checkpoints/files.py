"""Finding and reading checkpoints, without torch.

A checkpoint is a folder: `config.json`, the weights as fp16 in `model.safetensors`, and `graph.onnx`,
the exported module with every weight left as a named input.
"""

import hashlib
import os
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open

from fer_models.checkpoints.backbone import Backbone as Backbone
from fer_models.checkpoints.config import Card as Card
from fer_models.checkpoints.config import Config, Scores, read_config
from fer_models.errors import CheckpointError
from fer_models.methods import METHODS
from fer_models.storage import write_bytes

DEFAULT_MODEL = "distilled.ferplus"
HUB_PREFIX = "hf-hub:"
SHIPPED = Path(__file__).parents[1] / "weights"
FILES = CONFIG, WEIGHTS, GRAPH = "config.json", "model.safetensors", "graph.onnx"


@dataclass(frozen=True)
class Checkpoint:
    folder: Path
    config: Config

    @property
    def download_bytes(self) -> int:
        """What must be downloaded before it can be used."""
        backbone = self.config.backbone
        return backbone.size if backbone and not backbone.cached() else 0

    def tensors(self, wanted: dict[str, tuple[int, ...]]) -> dict[str, np.ndarray]:
        """The weights, which must have exactly these names and shapes. Those that it lacks are its backbone's."""
        tensors = dict(read_tensors(self.folder / WEIGHTS))
        if self.config.backbone:
            tensors.update(read_tensors(self.config.backbone.fetch(), wanted.keys() - tensors.keys()))
        faults = {
            "missing": [name for name in wanted if name not in tensors],
            "unexpected": [name for name in tensors if name not in wanted],
            "wrong shape": [name for name, t in tensors.items() if wanted.get(name, t.shape) != t.shape],
            "not finite": [name for name, t in tensors.items() if not np.isfinite(t).all()],
        }
        if found := [f"{fault}: {', '.join(names[:4])}" for fault, names in faults.items() if names]:
            raise CheckpointError(f"{self.folder / WEIGHTS} doesn't fit its network ({'; '.join(found)}).")
        return tensors

    def digest(self) -> str:
        """SHA-256 of the weights."""
        return hashlib.sha256((self.folder / WEIGHTS).read_bytes()).hexdigest()


def read_tensors(path: Path, names: Collection[str] | None = None) -> Iterator[tuple[str, np.ndarray]]:
    """Every tensor of a safetensors file, or only those that are in `names`. Floats come as float32."""
    try:
        with safe_open(path, "numpy") as file:
            for name in file.keys():  # noqa: SIM118 (it is no dict)
                if names is None or name in names:
                    tensor = file.get_tensor(name)
                    yield name, tensor.astype(np.float32, copy=False) if tensor.dtype.kind == "f" else tensor
    except (OSError, SafetensorError, TypeError) as error:
        raise CheckpointError(f"{path} can't be read: {error}") from error


def list_models(ready: bool = False) -> list[str]:
    """The shipped checkpoints' names, the default first; with `ready`, only those that need no download."""
    names = [path.parent.name for method in METHODS for path in sorted(SHIPPED.glob(f"{method}.*/{CONFIG}"))]
    return sorted(filter(is_ready, names) if ready else names, key=lambda name: name != DEFAULT_MODEL)


def is_ready(model: str | Path) -> bool:
    """Whether it can be used without downloading its backbone."""
    return not open_checkpoint(model).download_bytes


def open_checkpoint(model: str | Path) -> Checkpoint:
    """The checkpoint with this name, in this folder, or at `hf-hub:owner/repo[@revision]`. No backbone is fetched."""
    if not isinstance(model, str | os.PathLike):
        raise CheckpointError(f"model must be a name or a folder, not {type(model).__name__}.")
    if isinstance(model, str) and model.startswith(HUB_PREFIX):
        from fer_models.checkpoints.hub import download  # slow to import

        folder = download(model.removeprefix(HUB_PREFIX), FILES)
        if missing := [file for file in FILES if not (folder / file).is_file()]:
            raise CheckpointError(f"{model} is not a FER Zoo checkpoint: it lacks {', '.join(missing)}.")
    else:
        folder = SHIPPED / model if model in list_models() else Path(os.path.expanduser(model)).absolute()  # noqa: PTH111
        if not os.path.isfile(folder / CONFIG):  # noqa: PTH113 (pathlib raises on names that no file can have)
            raise CheckpointError(
                f"There is no model '{model}'. Give a checkpoint folder or one of: {', '.join(list_models())}."
            )
    return Checkpoint(folder, read_config(folder / CONFIG))


def record_scores(model: str | Path, benchmark: str, scores: Scores) -> None:
    """Write what was measured into the checkpoint's config."""
    if str(model).startswith(HUB_PREFIX):
        raise CheckpointError(f"Scores can't be recorded in {model}. Download it to a folder first.")
    checkpoint = open_checkpoint(model)
    config = replace(checkpoint.config, scores=dict(sorted((checkpoint.config.scores | {benchmark: scores}).items())))
    write_bytes(checkpoint.folder / CONFIG, config.to_json().encode())
