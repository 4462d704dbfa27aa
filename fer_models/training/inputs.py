"""What training needs besides its data. Each is made once and kept in one folder, so that a run needs no network."""

import hashlib
from collections.abc import Callable
from pathlib import Path

import torch
from safetensors.torch import load_file
from safetensors.torch import save as serialise
from timm import create_model
from torch import Tensor
from tqdm import tqdm

from fer_models.checkpoints.files import open_checkpoint
from fer_models.checkpoints.hub import hub_errors
from fer_models.data.dataset import Split
from fer_models.storage import write_bytes


def _keep(path: Path, tensors: dict[str, Tensor]) -> None:
    write_bytes(path, serialise({k: (t.half() if t.is_floating_point() else t).cpu() for k, t in tensors.items()}))


def pretrained(name: str, folder: Path | None) -> dict[str, Tensor]:
    """A timm model's weights, for one channel and without its classifier."""
    path = folder and folder / f"{name.replace('/', '--')}.safetensors"
    if not (path and path.exists()):
        with hub_errors(name):
            tensors = create_model(name, True, in_chans=1, num_classes=0).state_dict()
        if not path:
            return tensors
        _keep(path, tensors)
    return load_file(path)


def answers_file(teacher: str, faces: Split, folder: Path) -> Path:
    key = hashlib.sha256(open_checkpoint(teacher).digest().encode() + faces.crops.tobytes()).hexdigest()
    return folder / f"answers-{key[:12]}.safetensors"


def read_answers(path: Path) -> Tensor:
    return load_file(path)["answers"].float()


def write_answers(path: Path, answer: Callable[[Tensor], Tensor], images: Tensor) -> None:
    """In parts, so that a killed run keeps what it had."""
    chunks = images.split(512)
    parts = [path.with_suffix(f".{number}.part") for number in range(len(chunks))]
    for part, chunk in zip(tqdm(parts, desc="The teacher's answers"), chunks, strict=True):
        if not part.exists():
            _keep(part, {"answers": answer(chunk)})
    _keep(path, {"answers": torch.cat([read_answers(part) for part in parts])})
    for part in parts:
        part.unlink()
