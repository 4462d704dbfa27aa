"""Running experiments: folds side by side, each kept as soon as it is finished."""

import hashlib
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from joblib import Parallel, delayed
from tqdm import tqdm

from fer_models.checkpoints.files import open_checkpoint
from fer_models.data.dataset import Dataset
from fer_models.data.registry import list_datasets, load_dataset
from fer_models.storage import write_bytes
from fer_models.training.train import Settings
from leaderboard.papers.experiments import Experiment
from leaderboard.papers.findings import Finding, Fold
from leaderboard.papers.trial import trial

SMOKE_RUNS = 2


def lacking(experiment: Experiment) -> str:
    """What must be added before the experiment can run; empty if nothing."""
    if experiment.dataset not in list_datasets():
        return experiment.dataset
    dataset = load_dataset(experiment.dataset)
    if experiment.protocol.per_class and "train" not in dataset.splits:
        return f"{dataset.name} with its training set"
    has_neutral = "neutral" in dataset.labels or "first_frames" in dataset.split("test").extra
    if experiment.method == "cycle_neutral" and not has_neutral and "fer2013" not in list_datasets():
        return "fer2013, for its neutral faces"
    return ""


def reproduce(experiments: Sequence[Experiment], settings: Settings, jobs: int | None = None) -> Iterator[Finding]:
    """Each experiment's finding, as its last fold ends."""
    datasets = {name: load_dataset(name) for name in {experiment.dataset for experiment in experiments}}
    files = [_fold_files(experiment, datasets[experiment.dataset], settings) for experiment in experiments]
    # Experiments that are the same in all but name have the same files, and run once.
    waiting = {
        file: (experiment, number)
        for experiment, own in zip(experiments, files, strict=True)
        for number, file in enumerate(own)
        if not file.exists()
    }
    work = (delayed(_run)(experiment, number, settings, file) for file, (experiment, number) in waiting.items())
    results = Parallel(jobs or -1, return_as="generator", batch_size=1)(work)
    finished = iter(tqdm(results, "Folds", len(waiting), disable=not waiting))
    for experiment, own in zip(experiments, files, strict=True):
        while not all(file.exists() for file in own):
            next(finished)
        yield Finding(
            method=experiment.method,
            dataset=experiment.dataset,
            kind=experiment.kind,
            variant=experiment.variant,
            protocol=str(experiment.protocol),
            budget="a smoke test" if settings.smoke else budget(experiment),
            data_sha256=datasets[experiment.dataset].whole().digest(),
            folds=[Fold.model_validate_json(file.read_bytes()) for file in own],
        )
    list(finished)


def _run(experiment: Experiment, number: int, settings: Settings, file: Path) -> None:
    state = file.with_suffix("")
    write_bytes(file, trial(experiment, number, settings, state).model_dump_json().encode())
    shutil.rmtree(state, ignore_errors=True)


def _fold_files(experiment: Experiment, dataset: Dataset, settings: Settings) -> list[Path]:
    """Named after all that a fold depends on, so that one is never reused under other data or settings."""
    plan = replace(experiment, kind="paper", variant="", protocol=replace(experiment.protocol, runs=1))
    faces = dataset.whole()
    content = f"{plan!r}{settings.smoke}{sorted(faces.extra)}{open_checkpoint(experiment.parent).digest()}"
    key = hashlib.sha256(content.encode() + faces.crops.tobytes() + faces.targets.tobytes()).hexdigest()[:16]
    runs = min(experiment.protocol.runs, SMOKE_RUNS) if settings.smoke else experiment.protocol.runs
    return [settings.runs / ".folds" / f"{experiment.method}-{key}-{number}.json" for number in range(runs)]


def budget(experiment: Experiment) -> str:
    """How much training a fold gets, in words."""
    config = open_checkpoint(experiment.parent).config
    if experiment.schedule:
        fresh = "scratch" if config.card.pretraining == "none" else f"{config.card.pretraining} weights"
        return f"{experiment.schedule}, from {'the FER2013 checkpoint' if experiment.start == 'checkpoint' else fresh}"
    epochs = " + ".join(str(stage["recipe"]["epochs"]) for stage in config.training["stages"])
    return f"{epochs} epochs from scratch" + (" (the shipped checkpoint)" if experiment.start == "checkpoint" else "")
