"""Train every checkpoint, one process per method, side by side."""

import os
from collections.abc import Iterator
from pathlib import Path

import torch
from joblib import Parallel, delayed

from fer_models.checkpoints.files import CONFIG
from fer_models.errors import FerZooError
from fer_models.methods import METHODS
from fer_models.training.train import Settings, checkpoints_of, train


def _train_method(method: str, settings: Settings) -> list[Path] | FerZooError:
    """A failure is returned, since raising it would end the other methods' runs too."""
    try:
        for name in checkpoints_of(method):
            if settings.overwrite or not (settings.folder(name) / CONFIG).exists():
                train(name, settings)
    except (FerZooError, RuntimeError, OSError) as error:
        return FerZooError(f"{method}: {error}")
    finally:
        torch.cuda.empty_cache()
    return [settings.folder(name) for name in checkpoints_of(method)]


def train_all(settings: Settings, jobs: int | None = None) -> Iterator[Path | FerZooError]:
    """Each checkpoint's folder, or a method's failure, as it comes. Finished checkpoints are kept."""
    if jobs is None:
        jobs = len(METHODS) if settings.torch_device().type == "cuda" else min(len(METHODS), os.cpu_count() or 1)
    work = (delayed(_train_method)(method, settings) for method in METHODS)
    for result in Parallel(jobs, return_as="generator_unordered")(work):
        yield from [result] if isinstance(result, FerZooError) else result
