"""Fine-tuning a large model in a minute: its features are read once, and only the last layer is fitted."""

import time
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from tqdm import trange

from fer_models.training.augment import augment
from fer_models.training.loop import Run

VIEWS, MOST_VIEWS = 400, 6  # a few faces are seen several ways each, up to this many views in all and of each
LOOSENESS = 10  # the inverse of the penalty's weight, for features whose variances add up to 1


def fit_probe(run: Run, features: Callable[[Tensor], Tensor], head: nn.Linear) -> None:
    from sklearn.linear_model import LogisticRegression  # slow to import, and only training needs it

    started, images, targets = time.perf_counter(), run.train["images"], run.train["targets"]
    views = max(1, min(MOST_VIEWS, VIEWS // len(images)))
    seen = torch.cat(
        [
            run.infer(features, augment(images, 0.6, 0) if view else images)
            for view in trange(views, desc="Reading the faces", disable=not run.folder)
        ]
    )
    looseness = LOOSENESS / max(seen.var(0).sum().item(), 1e-3)
    fitted = LogisticRegression(alpha=1 / looseness, class_weight="balanced", max_iter=1000)
    copy_linear(fitted.fit(seen.cpu(), targets.repeat(views).cpu()), head)
    point = {"step": 1, "seconds": round(time.perf_counter() - started, 4)}
    run.stages.append({"name": "last layer", "recipe": {"views": views, "C": looseness}, "curve": [point]})


@torch.no_grad()
def copy_linear(fitted: Any, layer: nn.Linear) -> None:
    """From a linear classifier of scikit-learn's, which with two classes scores only the second, against zero."""
    for parameter, values in ((layer.weight, fitted.coef_), (layer.bias, fitted.intercept_)):
        parameter.zero_()[-len(values) :] = torch.tensor(values).to(parameter)
