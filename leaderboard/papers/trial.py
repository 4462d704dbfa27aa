"""One run of one experiment: deal the faces, train, and test once."""

import time
from pathlib import Path

import numpy as np
import torch
from sklearn.metrics import accuracy_score, recall_score
from sklearn.neighbors import KNeighborsClassifier

from fer_models.checkpoints.config import Config
from fer_models.checkpoints.files import open_checkpoint
from fer_models.data.dataset import Dataset, Split
from fer_models.labels import ALL
from fer_models.methods import method_class
from fer_models.training import modules
from fer_models.training.hardware import processor
from fer_models.training.loop import Run, to_batch
from fer_models.training.settings import Settings
from leaderboard.papers.experiments import Experiment
from leaderboard.papers.findings import Fold
from leaderboard.papers.folds import deal, with_neutral


def epochs_of(config: Config) -> int:
    """Of all the stages that went into a checkpoint."""
    stages = [(stage, run["faces"]) for run in config.runs for stage in run["stages"]]
    return round(sum(stage["curve"][-1]["step"] / (faces // stage["recipe"]["batch"]) for stage, faces in stages))


def trial(
    experiment: Experiment, number: int, dataset: Dataset, lender: Dataset, settings: Settings, state: Path
) -> Fold:
    """Both datasets are cut to the method's spec; `lender` has neutral faces. A long run keeps progress in `state`."""
    started, device = time.process_time(), settings.torch_device()
    parent = open_checkpoint(experiment.parent).config
    faces = deal(dataset, experiment.protocol, number)
    train, neutral = faces.train, ""
    if experiment.method == "cycle_neutral":
        train, neutral = with_neutral(train, lender, number)
    known, targets = np.unique(train.targets, return_inverse=True)
    labels = [ALL[index] for index in known]

    torch.manual_seed(number)
    fine_tuning = experiment.start == "checkpoint" and experiment.schedule is not None
    if fine_tuning:
        module = modules.relabelled(experiment.parent, labels)
    elif experiment.start == "checkpoint":
        module = modules.load(experiment.parent)
    else:
        module = modules.new(
            experiment.method, labels, **method_class(experiment.method).new_options | experiment.options
        )

    # Test faces reach no stage. What a method calibrates on its validation set, it gets from its training faces.
    columns = to_batch(Split(train.crops, targets), device)
    sample = torch.randperm(len(targets))[:2000]
    run = Run(
        columns,
        {name: column[sample] for name, column in columns.items()},
        parent.training["budget"],
        None if experiment.schedule else state,
        state.name,
        number,
        fine_tuning=fine_tuning,
        smoke=settings.smoke,
        epochs=None if experiment.schedule else epochs_of(parent),
        schedule=experiment.schedule,
        inputs=settings.inputs,
    )
    module.to(device)
    if experiment.schedule or experiment.start == "scratch":
        module.fit(run)
    module.eval()

    def score(answers: np.ndarray) -> float:
        truth = faces.test.targets
        if experiment.protocol.per_class:  # an official test set is not balanced, and the paper's was
            return round(100 * recall_score(truth, answers, labels=np.unique(truth), average="macro"), 3)
        return round(100 * accuracy_score(truth, answers), 3)

    def score_outputs(scores: torch.Tensor) -> float:
        """Borrowed neutral faces are not among the answers."""
        return score(known[np.where(np.isin(known, faces.train.targets), scores.cpu(), -np.inf).argmax(1)])

    with torch.no_grad():
        parts = to_batch(Split(faces.test.crops, faces.test.targets), device)["images"].split(32)
        scores, rivals = torch.cat([module.scores(part) for part in parts]), [module.rivals(part) for part in parts]
    pixels, test_pixels = (split.crops.reshape(len(split), -1).astype("f4") for split in (faces.train, faces.test))
    return Fold(
        faces=len(faces.test),
        accuracy=score_outputs(scores),
        rivals={name: score_outputs(torch.cat([part[name] for part in rivals])) for name in rivals[0]},
        nearest_picture=score(KNeighborsClassifier(1).fit(pixels, faces.train.targets).predict(test_pixels)),
        same_person=faces.shared("subjects"),
        same_picture=faces.shared("pictures"),
        neutral_from=neutral,
        hardware=processor(device),
        cpu_seconds=round(time.process_time() - started, 1),
    )
