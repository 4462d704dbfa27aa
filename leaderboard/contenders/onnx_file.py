"""Anyone's ONNX classifier."""

import json
from pathlib import Path

import cv2
import numpy as np
import onnx

from fer_models.checkpoints.runtime import session
from fer_models.checkpoints.spec import Alignment, Spec
from fer_models.errors import InputError
from leaderboard.contenders.base import Contender
from leaderboard.results import Entry

# How an ONNX file wants its pixels: what to subtract from 0..255, and what to divide by.
PIXELS = {
    "0..1": (0, 255),
    "0..255": (0, 1),
    "signed": (127.5, 127.5),
    "imagenet": ((123.675, 116.28, 103.53), (58.395, 57.12, 57.375)),
}


def from_onnx(path: Path, pixels: str | None, spec: Spec | None, threads: int | None) -> Contender:
    try:
        model = onnx.load(path)
        content = model.SerializeToString()
        network = session(content, threads)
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
    if not (spec or all(isinstance(side, int) for side in size)):
        raise InputError(f"Give --size: {path} takes pictures of any size, and the right one can't be guessed.")
    height, width = (side if isinstance(side, int) else (spec or Spec()).size for side in size)
    offset, divisor = (np.resize(np.array(value, np.float32), 3) for value in PIXELS[pixels])
    if channels == 1:
        offset, divisor = offset.mean(keepdims=True), divisor.mean(keepdims=True)

    def function(crops: np.ndarray) -> np.ndarray:
        if height != width:
            crops = np.stack([cv2.resize(crop, (width, height), interpolation=cv2.INTER_AREA) for crop in crops])
        batch = (crops.reshape(-1, height, width, channels) - offset) / divisor
        batch = np.ascontiguousarray(batch.transpose(0, 3, 1, 2) if first else batch, dtype)
        fixed = wanted.shape[0] if isinstance(wanted.shape[0], int) else len(batch)
        padded = np.resize(batch, (-(-len(batch) // fixed), fixed, *batch.shape[1:]))
        answer = [network.get_outputs()[0].name]
        outputs = [network.run(answer, {wanted.name: part})[0].reshape(fixed, -1) for part in padded]
        return np.concatenate(outputs)[: len(batch)]

    parameters = sum(int(np.prod(tensor.dims)) for tensor in model.graph.initializer)
    entry = Entry(name=path.stem, parameters=parameters, file_bytes=len(content))
    ours = json.loads(notes.get("spec", "{}"))  # which `fer-zoo export` writes
    labels = ours.get("labels") or notes.get("labels", "").replace(",", " ").split()
    return Contender(
        entry, function, labels, Spec(max(height, width), channels, Alignment(**ours.get("alignment", {})))
    )
