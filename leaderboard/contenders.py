"""Anything that `fer-zoo evaluate` can run: a checkpoint, an ONNX file or a Python callable."""

import os
import pickle
import re
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import onnx
from scipy.special import softmax

from fer_models import Recognizer
from fer_models.checkpoints.files import WEIGHTS
from fer_models.checkpoints.runtime import session
from fer_models.errors import InputError
from fer_models.labels import ALL, canonical
from leaderboard.predictions import Predictions
from leaderboard.results import Entry

# How an ONNX file wants its pixels: what to subtract from 0..255, and what to divide by.
PIXELS = {
    "0..1": (0, 255),
    "0..255": (0, 1),
    "signed": (127.5, 127.5),
    "imagenet": ((123.675, 116.28, 103.53), (58.395, 57.12, 57.375)),
}


@dataclass(frozen=True)
class Contender:
    """`function` takes (N, 48, 48) uint8 and gives N names, N dicts, or N rows in the order of `labels`."""

    entry: Entry
    function: Callable[[np.ndarray], Any]
    labels: Sequence[str] = ()

    def predict(self, crops: np.ndarray) -> Predictions:
        output = []
        for start in range(0, len(crops), 64):
            answer = self.function(crops[start : start + 64])
            output += list(answer) if np.iterable(answer) else [answer]
        if len(output) != len(crops):
            raise InputError(f"{self.entry.name} gave {len(output):,} answers for {len(crops):,} faces.")
        if isinstance(output[0], str):
            return Predictions.from_labels([_known(name) for name in output])
        labels = self.labels
        if isinstance(output[0], dict):
            labels = list(dict.fromkeys(name for row in output for name in row))
            output = [[row.get(name, 0) for name in labels] for row in output]
        if not labels:
            raise InputError(f"Give --labels: the order of {self.entry.name}'s classes can't be guessed.")
        rows = np.array(output, np.float64)
        if rows.shape == (len(crops),) and np.isin(rows, range(len(labels))).all():
            return Predictions.from_labels([_known(labels[int(index)]) for index in rows])
        if rows.shape != (len(crops), len(labels)) or not np.isfinite(rows).all():
            raise InputError(f"{self.entry.name} must give {len(labels)} finite scores a face, not {rows.shape[1:]}.")
        sums = rows.sum(1, keepdims=True)
        summed = rows.min() >= 0 and any(np.allclose(sums, whole, rtol=0.05) for whole in (1, 100))
        return Predictions.from_probabilities(rows / sums if summed else softmax(rows, 1), list(map(_known, labels)))


def _known(name: str) -> str:
    if (label := canonical(str(name))) is None:
        raise InputError(f"The class '{name}' is none of: {', '.join(ALL)}.")
    return label


@contextmanager
def open_contender(
    source: str, labels: Sequence[str] = (), pixels: str | None = None, python: str = sys.executable
) -> Iterator[Contender]:
    """From a model's name, `FILE.onnx`, `FILE.py:function` or `module:function`. It runs on one thread."""
    if source.lower().endswith(".onnx"):
        yield _from_onnx(Path(source), labels, pixels)
    elif match := re.fullmatch(r"(.+\.py|[\w.]+):(\w+)", source):
        with open_worker(python, *match.groups()) as function:
            yield Contender(Entry(name=Path(match[1]).name.removesuffix(".py")), function, labels)
    else:
        yield _from_checkpoint(source)


def _from_checkpoint(model: str) -> Contender:
    recognizer = Recognizer(model, threads=1)
    config, training = recognizer.checkpoint.config, recognizer.checkpoint.config.training
    entry = Entry(
        name=config.name,
        training_data=training.get("data", ""),
        pretraining=config.card.pretraining,
        parameters=config.parameters,
        macs=config.macs,
        file_bytes=(recognizer.checkpoint.folder / WEIGHTS).stat().st_size,
        note=config.provenance,
    )
    return Contender(entry, recognizer.predict_crops, recognizer.labels)


def _from_onnx(path: Path, labels: Sequence[str], pixels: str | None) -> Contender:
    try:
        model = onnx.load(path)
        content = model.SerializeToString()
        network = session(content, threads=1)
    except Exception as error:  # protobuf's and ONNX Runtime's errors share no narrower base
        raise InputError(f"{path} can't be run: {error}") from error
    notes, (wanted, *others) = network.get_modelmeta().custom_metadata_map, network.get_inputs()
    pixels = pixels or notes.get("pixels")
    if pixels not in PIXELS:
        raise InputError(f"Give --pixels: how {path} wants them scaled can't be guessed ({', '.join(PIXELS)}).")
    dtype = {"tensor(float)": np.float32, "tensor(uint8)": np.uint8}.get(wanted.type)
    if others or dtype is None or len(wanted.shape) != 4 or not {wanted.shape[1], wanted.shape[3]} & {1, 3}:
        raise InputError(f"{path} must take one batch of grey or RGB pictures; wrap any other in a Python callable.")
    first = wanted.shape[1] in (1, 3)
    channels, *size = wanted.shape[1:] if first else (wanted.shape[3], *wanted.shape[1:3])
    height, width = (side if isinstance(side, int) else 48 for side in size)
    offset, divisor = (np.resize(np.array(value, np.float32), 3) for value in PIXELS[pixels])
    if channels == 1:
        offset, divisor = offset.mean(), divisor.mean()

    def function(crops: np.ndarray) -> np.ndarray:
        batch = (np.stack([cv2.resize(crop, (width, height)) for crop in crops])[..., None] - offset) / divisor
        batch = np.ascontiguousarray(batch.transpose(0, 3, 1, 2) if first else batch, dtype)
        fixed = wanted.shape[0] if isinstance(wanted.shape[0], int) else len(batch)
        padded = np.resize(batch, (-(-len(batch) // fixed), fixed, *batch.shape[1:]))
        outputs = [network.run(None, {wanted.name: part})[0].reshape(fixed, -1) for part in padded]
        return np.concatenate(outputs)[: len(batch)]

    parameters = sum(int(np.prod(tensor.dims)) for tensor in model.graph.initializer)
    entry = Entry(name=path.stem, parameters=parameters, file_bytes=len(content))
    return Contender(entry, function, labels or notes.get("labels", "").replace(",", " ").split())


@contextmanager
def open_worker(python: str, source: str, name: str) -> Iterator[Callable[[np.ndarray], Any]]:
    """A function of one uint8 array, run on one thread in another interpreter."""
    limits = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "TF_NUM_INTRAOP_THREADS")
    command = [python, str(Path(__file__).with_name("worker.py")), source, name]
    process = subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=os.environ | dict.fromkeys(limits, "1")
    )

    def function(pictures: np.ndarray) -> Any:
        assert process.stdin and process.stdout
        try:
            pickle.dump((pictures.shape, pictures.tobytes()), process.stdin)
            process.stdin.flush()
            return pickle.load(process.stdout)  # from the user's own code, which they asked us to run
        except (EOFError, BrokenPipeError) as error:
            raise InputError(f"{source}:{name} stopped; its own error is above.") from error

    try:
        yield function
    finally:
        process.kill()
        with suppress(BrokenPipeError):
            process.communicate()
