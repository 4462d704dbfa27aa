"""Train one checkpoint: choose the data, run the method's stages, calibrate, save."""

import hashlib
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch

from fer_models.checkpoints.files import CONFIG, list_models, open_checkpoint
from fer_models.data.dataset import Dataset, Split
from fer_models.data.registry import open_data
from fer_models.errors import CheckpointError, InputError
from fer_models.methods import METHODS, method_class
from fer_models.training import modules
from fer_models.training.calibrate import fit_temperature
from fer_models.training.hardware import processor
from fer_models.training.loop import Run, accuracy, to_batch
from fer_models.training.recipe import Budget

SMOKE_FACES = 24  # of each class


@dataclass(frozen=True)
class Settings:
    runs: Path = Path("runs")  # checkpoints go in here, and resume state in its `.state`
    budget: Budget | None = None  # by default, the device's
    device: str | None = None  # by default, CUDA where there is one
    seed: int = 0
    epochs: int | None = None
    smoke: bool = False
    overwrite: bool = False
    minutes: float | None = None

    def torch_device(self) -> torch.device:
        if self.device == "cuda" and not torch.cuda.is_available():
            raise InputError("torch sees no CUDA device here.")
        return torch.device(self.device or ("cuda" if torch.cuda.is_available() else "cpu"))

    def folder(self, name: str) -> Path:
        """Where a checkpoint goes. Trial runs are named as such, so that none passes for the real one."""
        return self.runs / (name + ("-smoke" if self.smoke else "-quick" if self.budget == "quick" else ""))


def checkpoints_of(method: str) -> list[str]:
    return [f"{method}.{data}" for data in method_class(method).trained_on]


def train(model: str, settings: Settings, data: str | None = None, output: Path | None = None) -> Path:
    """Train a zoo checkpoint from the start or, given `data`, fine-tune any checkpoint on it."""
    model = checkpoints_of(model)[0] if model in METHODS else model
    device = settings.torch_device()
    torch.manual_seed(settings.seed)
    if data:
        parent, dataset = open_checkpoint(model), open_data(data).for_training(settings.seed)
        method, origin = parent.config.method, parent.digest()
        module = modules.relabelled(model, dataset.labels)
    else:
        method, origin = model.partition(".")[0], ""
        if method not in METHODS or model not in checkpoints_of(method):
            raise InputError(f"'{model}' has no recipe. Choose from {', '.join(list_models())}.")
        dataset = method_class(method).training_data(model.partition(".")[2])
        module = method_class(method)(dataset.labels)

    folder = output or settings.folder(f"{method}.{dataset.name}")
    if (folder / CONFIG).exists() and not settings.overwrite:
        raise CheckpointError(f"{folder} already holds a checkpoint. Choose another --output, or --overwrite.")
    if settings.smoke:
        dataset = _sample(dataset)
    run = Run(
        to_batch(dataset.split("train"), device),
        to_batch(dataset.split("validation"), device),
        settings.budget or ("gpu" if device.type == "cuda" else "cpu"),
        settings.runs / ".state" / method,
        _lineage(dataset.split("train"), settings.seed, origin),
        settings.seed,
        fine_tuning=bool(data),
        smoke=settings.smoke,
        epochs=settings.epochs,
        minutes=settings.minutes,
    )
    torch.backends.cudnn.benchmark = True
    module.to(device).fit(run)

    scores, targets = run.infer(module.eval().scores, run.validation["images"]), run.validation["targets"]
    module.temperature.fill_(fit_temperature(scores, targets))
    record = {
        "data": dataset.name,
        "faces": len(dataset.split("train")),
        "fine_tuned_from": parent.config.name if data else None,
        "budget": "smoke" if settings.smoke else run.budget,
        "hardware": processor(device),
        "minutes": round(sum(point["seconds"] for stage in run.stages for point in stage["curve"]) / 60, 1),
        "seed": settings.seed,
        "validation_accuracy": round(accuracy(scores, targets), 2),
        "stages": run.stages,
    }
    modules.save(module, folder, folder.resolve().name, record)
    siblings = [] if data or output else checkpoints_of(method)  # they may share this run's stages
    if all((settings.folder(name) / CONFIG).exists() for name in siblings):
        for file in run.state_files:
            file.unlink(missing_ok=True)
    return folder


def _lineage(train: Split, seed: int, parent: str) -> str:
    """What a run's result depends on. Checkpoints that learn from the same columns share their stages."""
    columns = [train.crops, *(train.extra.values() or [train.targets])]
    return hashlib.sha256(b"".join(c.tobytes() for c in columns) + f"{seed}{parent}".encode()).hexdigest()


def _sample(dataset: Dataset) -> Dataset:
    def few(split: Split) -> Split:
        targets = split.extra.get("fer2013", split.targets)
        return split.take(np.concatenate([np.flatnonzero(targets == k)[:SMOKE_FACES] for k in np.unique(targets)]))

    return replace(dataset, splits={name: few(split) for name, split in dataset.splits.items()})
