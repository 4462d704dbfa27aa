"""Running experiments: folds side by side, each kept as soon as it is finished."""

import hashlib
import shutil
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from joblib import Parallel, delayed
from tqdm import tqdm

from fer_models.checkpoints.files import open_checkpoint
from fer_models.data.dataset import Dataset
from fer_models.data.registry import list_datasets, load_dataset
from fer_models.storage import write_bytes
from fer_models.training.settings import Settings
from leaderboard.papers.experiments import Experiment
from leaderboard.papers.findings import Finding, Fold
from leaderboard.papers.trial import epochs_of, trial

SMOKE_RUNS = 2

Loader = Callable[[str], Dataset]


def lacking(experiment: Experiment, load: Loader) -> str:
    """What must be added before the experiment can run; empty if nothing."""
    if experiment.dataset not in list_datasets():
        return experiment.dataset
    dataset = load(experiment.dataset)
    if experiment.protocol.per_class and "train" not in dataset.splits:
        return f"{dataset.name} with its training set"
    if _borrows_neutral(experiment, dataset) and "fer2013" not in list_datasets():
        return "fer2013, for its neutral faces"
    return ""


def _borrows_neutral(experiment: Experiment, dataset: Dataset) -> bool:
    has_neutral = "neutral" in dataset.labels or "first_frames" in dataset.split("test").extra
    return experiment.method == "cycle_neutral" and not has_neutral


def reproduce(
    experiments: Sequence[Experiment], settings: Settings, jobs: int | None = None, load: Loader = load_dataset
) -> Iterator[Finding]:
    """Each experiment's finding, as its last fold ends. A dataset is loaded and cut once, and handed to each fold."""
    load = cache(load)
    cut = cache(lambda name, parent: load(name).at(open_checkpoint(parent).config.spec))
    digest = cache(lambda name: load(name).whole().digest())

    def material(experiment: Experiment) -> tuple[Dataset, Dataset]:
        """Its dataset, and the one that lends neutral faces."""
        lender = "fer2013" if _borrows_neutral(experiment, load(experiment.dataset)) else experiment.dataset
        return cut(experiment.dataset, experiment.parent), cut(lender, experiment.parent)

    files = [_fold_files(experiment, material(experiment)[0], settings) for experiment in experiments]
    # Experiments that are the same in all but name have the same files, and run once.
    waiting = {
        file: (experiment, number)
        for experiment, own in zip(experiments, files, strict=True)
        for number, file in enumerate(own)
        if not file.exists()
    }
    work = (delayed(_run)(e, number, *material(e), settings, file) for file, (e, number) in waiting.items())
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
            data_sha256=digest(experiment.dataset),
            folds=[Fold.model_validate_json(file.read_bytes()) for file in own],
        )
    list(finished)


def _run(
    experiment: Experiment, number: int, dataset: Dataset, lender: Dataset, settings: Settings, file: Path
) -> None:
    state = file.with_suffix("")
    write_bytes(file, trial(experiment, number, dataset, lender, settings, state).model_dump_json().encode())
    shutil.rmtree(state, ignore_errors=True)


def _fold_files(experiment: Experiment, dataset: Dataset, settings: Settings) -> list[Path]:
    """Named after all that a fold depends on, so that one is never reused under other data or settings."""
    plan = replace(experiment, kind="paper", variant="", protocol=replace(experiment.protocol, runs=1))
    faces = dataset.whole()
    content = (
        f"{plan!r}{settings.smoke}{sorted(faces.extra.keys() - {'names'})}{open_checkpoint(experiment.parent).digest()}"
    )
    key = hashlib.sha256(content.encode() + faces.crops.tobytes() + faces.targets.tobytes()).hexdigest()[:16]
    runs = min(experiment.protocol.runs, SMOKE_RUNS) if settings.smoke else experiment.protocol.runs
    return [settings.runs / ".folds" / f"{experiment.method}-{key}-{number}.json" for number in range(runs)]


def budget(experiment: Experiment) -> str:
    """How much training a fold gets, in words."""
    config = open_checkpoint(experiment.parent).config
    if experiment.schedule:
        fresh = "scratch" if config.card.pretraining == "none" else f"{config.card.pretraining} weights"
        return f"{experiment.schedule}, from {'the FER2013 checkpoint' if experiment.start == 'checkpoint' else fresh}"
    return f"{epochs_of(config)} epochs from scratch" + (
        " (the shipped checkpoint)" if experiment.start == "checkpoint" else ""
    )
