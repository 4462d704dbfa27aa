"""Temperature scaling (Guo et al., 2017)."""

import math

import torch.nn.functional as F
from scipy.optimize import minimize_scalar
from torch import Tensor

from fer_models.data.dataset import UNLABELLED


def fit_temperature(scores: Tensor, targets: Tensor) -> float:
    """The divisor of `scores` that makes the validation labels likeliest."""
    # Platt's prior: a few faces, all of them right, are no ground for certainty.
    smoothing = 2 / (len(targets) + 2)

    def loss(log_temperature: float) -> float:
        logits = scores / math.exp(log_temperature)
        return F.cross_entropy(logits, targets, ignore_index=UNLABELLED, label_smoothing=smoothing).item()

    return math.exp(minimize_scalar(loss, bounds=(-3, 3), method="bounded").x)
