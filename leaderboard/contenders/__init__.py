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
from leaderboard.contenders.base import Contender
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

        yield from_onnx(Path(source), labels, pixels, spec, threads)
    elif library in ("timm", "transformers") and name:
        _refuse({"--pixels": pixels, "--size or --colour": spec}, source)
        with needs_extra(f"A {library} model"):
            from leaderboard.contenders.libraries import from_library

            contender = from_library(library, name, threads)
        yield replace(contender, labels=labels or contender.labels)
    elif match := re.fullmatch(r"(.+\.py|[\w.]+):(\w+)", source):
        _refuse({"--pixels": pixels}, source)
        with open_worker(python, *match.groups()) as function:
            yield Contender(Entry(name=Path(match[1]).name.removesuffix(".py")), function, labels, spec or Spec())
    else:
        yield from_checkpoint(source, threads)


def _refuse(options: dict[str, object], source: str) -> None:
    if given := [option for option, value in options.items() if value]:
        raise InputError(f"{source} takes no {given[0]}.")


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
