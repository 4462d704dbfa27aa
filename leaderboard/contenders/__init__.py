"""Anything that `fer-zoo evaluate` can run: a checkpoint, an ONNX file, a callable, or another library's classifier."""

import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from fer_models import Recognizer
from fer_models.checkpoints.files import WEIGHTS
from fer_models.checkpoints.spec import Spec
from fer_models.errors import InputError, needs_extra
from leaderboard.contenders.base import Contender, class_names
from leaderboard.contenders.callables import open_worker
from leaderboard.results import Entry


@contextmanager
def open_contender(
    source: str,
    labels: Sequence[str] = (),
    pixels: str | None = None,
    python: str = sys.executable,
    spec: Spec | None = None,
    threads: int | None = 1,
) -> Iterator[Contender]:
    """From a model's name, `FILE.onnx`, `FILE.py:function`, `module:function`, `timm:NAME` or `transformers:NAME`.

    `spec` is for a callable, or an ONNX file that takes any size. Other models say what they want.
    """
    library, _, name = source.partition(":")
    if source.lower().endswith(".onnx"):
        from leaderboard.contenders.onnx_file import from_onnx

        yield _relabelled(from_onnx(Path(source), pixels, spec, threads), labels)
    elif library in ("timm", "transformers") and name:
        with needs_extra(f"A {library} model"):
            from leaderboard.contenders.libraries import from_library

            contender = from_library(library, name, threads)
        yield _relabelled(contender, labels)
    elif match := re.fullmatch(r"(.+\.py|[\w.]+):(\w+)", source):
        with open_worker(python, *match.groups()) as function:
            yield Contender(Entry(name=Path(match[1]).name.removesuffix(".py")), function, labels, spec or Spec())
    else:
        yield from_checkpoint(source, threads)


def _relabelled(contender: Contender, labels: Sequence[str]) -> Contender:
    """Given classes replace a model's own, unless they only put those in another order."""
    given, own = class_names(labels), class_names(contender.labels)
    if given != own and sorted(given) == sorted(own):
        raise InputError(f"--labels says {','.join(given)}, but {contender.entry.name} itself says {','.join(own)}.")
    return replace(contender, labels=given or own)


def from_checkpoint(model: str | Path, threads: int | None = None) -> Contender:
    recognizer = Recognizer(model, threads=threads)
    config = recognizer.checkpoint.config
    entry = Entry(
        name=config.name,
        training_data=config.training.get("data", ""),
        pretraining=config.card.pretraining,
        parameters=config.parameters,
        macs=config.macs,
        file_bytes=(recognizer.checkpoint.folder / WEIGHTS).stat().st_size,
        damage=config.card.damage,
        note=config.provenance,
    )
    return Contender(entry, recognizer.predict_crops, recognizer.labels, recognizer.spec, model)
