"""Scoring predictions against an answer key."""

import base64
from collections.abc import Sequence

import numpy as np
from scipy.special import bdtr

from fer_models.data.dataset import UNLABELLED
from fer_models.labels import ALL
from leaderboard.predictions import Predictions
from leaderboard.results import Metrics

BINS = 15
Z = 1.959964  # 95%


def score(predictions: Predictions, targets: np.ndarray, labels: Sequence[str]) -> Metrics:
    """Every labelled face counts. Classes that the benchmark lacks are dropped and the rest renormalised."""
    scored = targets != UNLABELLED
    targets, kept = targets[scored], predictions.values[scored][:, [ALL.index(label) for label in labels]]
    total = kept.sum(1)
    guesses = np.where(total > 0, kept.argmax(1), len(labels))
    correct = guesses == targets

    confusion = np.zeros((len(labels), len(labels) + 1), int)
    np.add.at(confusion, (targets, guesses), 1)
    hits, true, guessed = confusion.diagonal(), confusion.sum(1), confusion.sum(0)[:-1]
    confidence = kept.max(1) / np.where(total > 0, total, 1)
    return Metrics(
        faces=len(targets),
        accuracy=_percent(correct.mean()),
        interval=wilson(int(correct.sum()), len(targets)),
        mean_recall=_percent((hits / true).mean()),
        macro_f1=_percent((2 * hits / (true + guessed)).mean()),
        calibration_error=calibration_error(confidence, correct) if predictions.are_probabilities else None,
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


def mcnemar(first: Metrics, second: Metrics) -> float:
    """The exact two-sided p-value, from the faces that only one of the two gets right."""
    a, b = (int.from_bytes(base64.b64decode(metrics.correct)) for metrics in (first, second))
    only_a, only_b = (a & ~b).bit_count(), (b & ~a).bit_count()
    return min(1.0, 2 * float(bdtr(min(only_a, only_b), only_a + only_b, 0.5)))
