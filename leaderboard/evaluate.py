"""Running a model over benchmarks, or over a user's own faces."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from fer_models.data.dataset import Dataset, Split
from fer_models.data.files import some
from fer_models.errors import DataError, InputError
from fer_models.faces.align import cut_faces
from fer_models.labels import ALL
from leaderboard import timing
from leaderboard.benchmarks import Benchmark
from leaderboard.contenders import from_checkpoint
from leaderboard.contenders.base import BATCH, Contender, class_names
from leaderboard.metrics import score
from leaderboard.predictions import Predictions
from leaderboard.results import OWN, Metrics, Result

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Evaluation:
    result: Result
    metrics: Metrics
    predictions: Predictions
    pinned: bool  # whether these were the board's faces and labels, in its order


class Evaluator:
    """One model on any number of benchmarks. It is timed once, and sees the same pictures only once."""

    def __init__(self, contender: Contender, timed: bool = False) -> None:
        self.contender, self.entry, self._timed = contender, contender.entry, timed
        self._predicted: dict[object, Predictions] = {}

    def on(self, benchmark: Benchmark) -> Evaluation:
        contender = self.contender
        self._check_expressions(class_names(contender.labels))
        test, pinned, digest = benchmark.load()
        try:
            faces = test.source_for(contender.spec)
        except DataError as error:
            raise DataError(f"{benchmark.dataset}: {error}") from error
        if (pictures := (benchmark.pictures, pinned)) not in self._predicted:
            self._predicted[pictures] = contender.predict(faces)
        predictions = self._predicted[pictures]
        self._check_expressions(predictions.labels)
        if self._timed and not self.entry.runtime:
            runtime = timing.measure(contender.function, cut_faces(faces[:BATCH], contender.spec))
            self.entry = self.entry.model_copy(update={"runtime": runtime})
        metrics = score(predictions, test.targets, benchmark.labels)
        result = Result(
            tier="reproduced", benchmark=benchmark.name, entry=self.entry, data_sha256=digest, metrics=metrics
        )
        return Evaluation(result, metrics, predictions, pinned)

    def on_own(self, dataset: Dataset) -> Evaluation:
        """On the dataset's held-out split."""
        _, split = dataset.held_out()
        predictions, metrics = _score_own(self.contender, split, dataset.labels)
        lacking = [label for label in metrics.recall if not predictions.of([label]).any()]
        if len(lacking) == len(metrics.recall) and predictions.are_probabilities:
            raise InputError(
                f"{self.entry.name} has none of {dataset.name}'s classes ({some(lacking)}). "
                "Name the folders after its classes, or fine-tune it with `fer-zoo train --data`."
            )
        if lacking and predictions.are_probabilities:
            log.warning("%s lacks these classes, so their faces count as wrong: %s", self.entry.name, some(lacking))
        result = Result(
            tier="reproduced",
            benchmark=OWN + dataset.name,
            entry=self.entry,
            data_sha256=split.digest(),
            metrics=metrics,
        )
        return Evaluation(result, metrics, predictions, False)

    def _check_expressions(self, labels: Sequence[str]) -> None:
        if others := [label for label in labels if label not in ALL]:
            raise InputError(
                f"{self.entry.name} has classes that the benchmarks lack ({some(others, 5)}); theirs are "
                f"{', '.join(ALL)}. Score it on folders of its own classes with --data."
            )


def score_model(model: str | Path, split: Split, labels: Sequence[str]) -> Metrics:
    """A checkpoint's scores on faces whose targets index `labels`."""
    return _score_own(from_checkpoint(model), split, labels)[1]


def _score_own(contender: Contender, split: Split, labels: Sequence[str]) -> tuple[Predictions, Metrics]:
    """Each answer counts as `predict` would give it, even one of a class that the data lacks."""
    predictions = contender.predict(split.source_for(contender.spec))
    spellings = {label.casefold(): label for label in labels}
    predictions = replace(predictions, labels=tuple(spellings.get(own.casefold(), own) for own in predictions.labels))
    answered = [predictions.labels[index] for index in np.flatnonzero(predictions.values.any(0))]
    return predictions, score(predictions, split.targets, tuple(dict.fromkeys((*labels, *answered))))
