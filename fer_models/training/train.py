"""Train one checkpoint: choose the data, run the method's stages, calibrate, save."""

import hashlib
import logging
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from fer_models.checkpoints.files import CONFIG, FILES, list_models, open_checkpoint
from fer_models.checkpoints.spec import Spec
from fer_models.data.dataset import Dataset, Split
from fer_models.errors import CheckpointError, InputError
from fer_models.methods import METHODS, method_class
from fer_models.methods.base import Method
from fer_models.storage import check_output
from fer_models.training import inputs, modules
from fer_models.training.calibrate import fit_temperature
from fer_models.training.frozen import Int8Frozen
from fer_models.training.hardware import processor
from fer_models.training.loop import Run, accuracy, to_batch
from fer_models.training.settings import Settings

SMOKE_FACES = 24  # of each class

log = logging.getLogger(__name__)


def checkpoints_of(method: str) -> list[str]:
    return [f"{method}.{data}" for data in method_class(method).trained_on]


def full_name(model: str) -> str:
    """A method stands for its first checkpoint."""
    return checkpoints_of(model)[0] if model in METHODS else model


def prepare(model: str, settings: Settings) -> None:
    """Download or work out what a zoo checkpoint's recipe needs, into `settings.inputs`."""
    method, dataset = _recipe_of(full_name(model))
    kind = method_class(method)
    if kind.card.base_model.startswith("timm/"):
        inputs.pretrained(kind.card.base_model.removeprefix("timm/"), settings.inputs)
    faces = dataset.split("train")
    if kind.teacher and not (file := inputs.answers_file(kind.teacher, faces, settings.inputs)).exists():
        batch = to_batch(faces, settings.torch_device())
        run = Run(batch, batch, settings.chosen_budget(), None, "")
        teacher = modules.load(kind.teacher).to(run.device)
        answer = partial(run.infer, teacher.both_heads, int8=Int8Frozen())  # type: ignore[arg-type]
        inputs.write_answers(file, answer, batch["images"])


def plan(method: str, dataset: Dataset, settings: Settings) -> str:
    """A hash of all that a zoo checkpoint's training depends on."""
    chosen = settings.chosen_budget(), settings.epochs, settings.minutes, settings.smoke, method_class(method).recipes
    return _lineage(dataset.split("train"), settings.seed, repr(chosen) + _origin(settings))[:16]


def is_finished(model: str, settings: Settings) -> bool:
    """Whether its folder holds just what these settings would make."""
    if not (settings.folder(model) / CONFIG).exists():
        return False
    method, dataset = _recipe_of(model)
    made = open_checkpoint(settings.folder(model)).config.training.get("plan")
    return made == plan(method, _with_answers(method, dataset, settings), settings)


def train(model: str, settings: Settings, output: Path | None = None, keep_state: bool = False) -> Path:
    """Train a zoo checkpoint by its recipe. With `keep_state`, a sibling is to follow that shares its stages."""
    method, dataset = _recipe_of(model := full_name(model))
    folder = _free(output or settings.folder(model), settings)
    kind, dataset = method_class(method), _with_answers(method, dataset, settings)
    if kind.teacher and "answers" not in dataset.split("train").extra:
        log.warning("%s learns from the labels alone. For %s to teach it, run with --prepare.", model, kind.teacher)
    torch.manual_seed(settings.seed)
    notes: dict[str, Any] = {"plan": plan(method, dataset, settings)}
    if settings.start:
        if (earlier := open_checkpoint(settings.start).config).method != method:
            raise InputError(f"{model} can't start from {earlier.name}, which is a checkpoint of {earlier.method}.")
        module = modules.relabelled(settings.start, dataset.labels, **kind.new_options)
        notes["continues"] = earlier.training
    else:
        module = modules.new(method, dataset.labels, **kind.new_options)
    run = _fit(module, method, dataset, settings, folder, notes)
    siblings = [] if output else [name for name in checkpoints_of(method) if name != model]
    if not keep_state and all(is_finished(name, settings) for name in siblings):
        run.forget()
    return folder


def fine_tune(model: str, dataset: Dataset, settings: Settings, output: Path | None = None) -> Path:
    """Train any checkpoint further, on a dataset that is ready `for_training` at its spec."""
    parent = open_checkpoint(model)
    method = parent.config.method
    folder = _free(output or settings.folder(f"{method}.{dataset.name}"), settings)
    dataset = replace(dataset, splits={name: dataset.split(name) for name in ("train", "validation")})
    torch.manual_seed(settings.seed)
    module, notes = modules.relabelled(model, dataset.labels), {"fine_tuned_from": parent.config.name}
    _fit(module, method, dataset, settings, folder, notes, parent.digest()).forget()
    return folder


def _recipe_of(model: str) -> tuple[str, Dataset]:
    method, _, data = model.partition(".")
    if method not in METHODS or model not in checkpoints_of(method):
        raise InputError(f"'{model}' has no recipe. Choose from {', '.join(list_models())}.")
    return method, method_class(method).training_data(data).at(Spec())  # FER2013 has no more to give any model


def _with_answers(method: str, dataset: Dataset, settings: Settings) -> Dataset:
    """With its teacher's answers as a column, if it has one and they have been prepared."""
    teacher, faces = method_class(method).teacher, dataset.split("train")
    if not teacher or not (file := inputs.answers_file(teacher, faces, settings.inputs)).exists():
        return dataset
    taught = replace(faces, extra=faces.extra | {"answers": inputs.read_answers(file).numpy()})
    return replace(dataset, splits=dataset.splits | {"train": taught})


def _free(folder: Path, settings: Settings) -> Path:
    if (folder / CONFIG).exists() and not settings.overwrite:
        raise CheckpointError(f"{folder} already holds a checkpoint. Choose another --output, or --overwrite.")
    if folder.is_file():
        raise InputError(f"{folder} is a file, not a folder.")
    for file in FILES:
        check_output(folder / file, overwrite=settings.overwrite)
    return folder


def _fit(
    module: Method, method: str, dataset: Dataset, settings: Settings, folder: Path, notes: dict, parent: str = ""
) -> Run:
    device, dataset = settings.torch_device(), _sample(dataset) if settings.smoke else dataset
    run = Run(
        to_batch(dataset.split("train"), device),
        to_batch(dataset.split("validation"), device),
        settings.chosen_budget(),
        settings.runs / ".state" / method,
        _lineage(dataset.split("train"), settings.seed, parent or _origin(settings)),
        settings.seed,
        fine_tuning=bool(parent),
        continuing=bool(settings.start),
        smoke=settings.smoke,
        epochs=settings.epochs,
        minutes=settings.minutes,
        inputs=settings.inputs,
    )
    torch.backends.cudnn.benchmark = True
    module.to(device).fit(run)

    scores, targets = run.infer(module.eval().scores, run.validation["images"]), run.validation["targets"]
    module.temperature.fill_(fit_temperature(scores, targets))
    record = {
        "data": dataset.name,
        "faces": len(dataset.split("train")),
        "fine_tuned_from": None,
        "teacher": module.teacher if "answers" in run.train else None,
        "budget": "smoke" if settings.smoke else run.budget,
        "hardware": processor(device),
        "minutes": round(sum(point["seconds"] for stage in run.stages for point in stage["curve"]) / 60, 1),
        "seed": settings.seed,
        "validation_accuracy": round(accuracy(scores, targets), 2),
        **notes,
        "stages": run.stages,
    }
    modules.save(module, folder, folder.resolve().name, record)
    return run


def _origin(settings: Settings) -> str:
    return open_checkpoint(settings.start).digest() if settings.start else ""


def _lineage(train: Split, seed: int, origin: str) -> str:
    """What a run's result depends on. Checkpoints that learn from the same columns share their stages."""
    columns = [train.crops, *(train.extra.values() or [train.targets])]
    return hashlib.sha256(b"".join(c.tobytes() for c in columns) + f"{seed}{origin}".encode()).hexdigest()


def _sample(dataset: Dataset) -> Dataset:
    def few(split: Split) -> Split:
        targets = split.extra.get("fer2013", split.targets)
        return split.take(np.concatenate([np.flatnonzero(targets == k)[:SMOKE_FACES] for k in np.unique(targets)]))

    return replace(dataset, splits={name: few(split) for name, split in dataset.splits.items()})
