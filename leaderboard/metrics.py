"""Scoring predictions against an answer key, and testing one model's scores against another's."""

import base64
from collections.abc import Sequence

import numpy as np

from fer_models.data.dataset import UNLABELLED
from leaderboard.predictions import Predictions
from leaderboard.results import Metrics, recall_by_class

BINS = 15
Z = 1.959964  # 95%
SIGNIFICANT = 0.05


def score(predictions: Predictions, targets: np.ndarray, labels: Sequence[str]) -> Metrics:
    """Every labelled face counts. Classes that `labels` lacks are dropped and the rest renormalised."""
    scored = targets != UNLABELLED
    targets, kept = targets[scored], predictions.of(labels)[scored]
    total = kept.sum(1)
    guesses = np.where(total > 0, kept.argmax(1), len(labels))
    correct = guesses == targets

    confusion = np.zeros((len(labels), len(labels) + 1), int)
    np.add.at(confusion, (targets, guesses), 1)
    present = confusion.any(1)
    hits, true, guessed = confusion.diagonal()[present], confusion.sum(1)[present], confusion.sum(0)[:-1][present]
    confidence = kept.max(1) / np.where(total > 0, total, 1)
    return Metrics(
        faces=len(targets),
        accuracy=_percent(correct.mean()),
        interval=wilson(int(correct.sum()), len(targets)),
        mean_recall=_percent((hits / true).mean()),
        recall=recall_by_class(confusion.tolist(), labels),
        macro_f1=_percent((2 * hits / (true + guessed)).mean()),
        calibration_error=calibration_error(confidence, correct) if predictions.are_probabilities else None,
        labels=tuple(labels),
        confusion=confusion.tolist(),
        correct=base64.b64encode(np.packbits(correct).tobytes()).decode(),
    )


def _percent(share: float) -> float:
    return round(100 * float(share), 2)


def wilson(hits: int, count: int) -> tuple[float, float]:
    centre = (hits + Z**2 / 2) / (count + Z**2)
    half = Z * np.sqrt(hits * (count - hits) / count + Z**2 / 4) / (count + Z**2)
    return _percent(centre - half), _percent(centre + half)


def calibration_error(confidence: np.ndarray, correct: np.ndarray) -> float:
    """The mean gap between confidence and accuracy, over equal-width bins of confidence."""
    bins = np.minimum((confidence * BINS).astype(int), BINS - 1)
    return _percent(np.abs(np.bincount(bins, confidence - correct)).sum() / len(correct))


def only_right(first: Metrics, second: Metrics) -> tuple[int, int]:
    """How many faces only the first gets right, and how many only the second."""
    a, b = (int.from_bytes(base64.b64decode(metrics.correct)) for metrics in (first, second))
    return (a & ~b).bit_count(), (b & ~a).bit_count()


def mcnemar(first: Metrics, second: Metrics) -> float:
    """The exact two-sided p-value, from the faces that only one of the two gets right."""
    fewer, more = sorted(only_right(first, second))
    count, k = fewer + more, np.arange(fewer)
    log_ways = np.concatenate([[0], np.log((count - k) / (k + 1)).cumsum()])  # of choosing 0 to `fewer` of `count`
    return min(1.0, 2 * float(np.exp(log_ways - count * np.log(2)).sum()))


def lead(first: Metrics, second: Metrics) -> tuple[float, float, float]:
    """The first's accuracy less the second's, and the ends of its paired 95% interval (Agresti and Min, 2005)."""
    a, b = only_right(first, second)
    count = first.faces + 2
    centre, half = (a - b) / count, Z * np.sqrt(a + b + 1 - (a - b) ** 2 / count) / count
    return _percent((a - b) / first.faces), _percent(max(-1, centre - half)), _percent(min(1, centre + half))
