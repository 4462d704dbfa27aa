"""Train every small checkpoint, one process per method, side by side."""

import logging
import math
import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import torch
from joblib import Parallel, delayed

from fer_models.checkpoints.files import CONFIG
from fer_models.errors import CheckpointError, FerZooError
from fer_models.methods import METHODS, method_class
from fer_models.training.settings import Settings
from fer_models.training.train import checkpoints_of, is_finished, train

JOB_BYTES = 6 << 30  # of a GPU's memory, allowed for each method

log = logging.getLogger(__name__)


def small_methods() -> list[str]:
    """All but those with a backbone to download, which are trained only by name."""
    return [method for method in METHODS if not method_class(method).frozen]


def _train_method(method: str, settings: Settings) -> list[Path] | FerZooError:
    """A failure is returned, since raising it would end the other methods' runs too."""
    try:
        due = [name for name in checkpoints_of(method) if settings.overwrite or not is_finished(name, settings)]
        for name in due:
            if (settings.folder(name) / CONFIG).exists() and not settings.overwrite:
                raise CheckpointError(
                    f"{settings.folder(name)} was trained with another recipe, seed or data. "
                    "Choose another --runs, or --overwrite."
                )
        for name in due:
            train(name, settings, keep_state=name != due[-1])
    except Exception as error:
        if not isinstance(error, FerZooError | OSError):
            log.exception("Training %s failed.", method)
        return FerZooError(f"{method}: {error}")
    finally:
        torch.cuda.empty_cache()
    return [settings.folder(name) for name in checkpoints_of(method)]


def train_all(settings: Settings, jobs: int | None = None) -> Iterator[Path | FerZooError]:
    """Each checkpoint's folder, or a method's failure, as it comes. `settings.minutes` is for all of them together."""
    methods, on_gpu = small_methods(), settings.torch_device().type == "cuda"
    room = torch.cuda.get_device_properties().total_memory // JOB_BYTES if on_gpu else os.cpu_count()
    jobs = min(len(methods), jobs or room or 1)
    if settings.minutes:
        settings = replace(settings, minutes=settings.minutes / math.ceil(len(methods) / jobs))
    work = (delayed(_train_method)(method, settings) for method in methods)
    for result in Parallel(jobs, return_as="generator_unordered")(work):
        yield from [result] if isinstance(result, FerZooError) else result
