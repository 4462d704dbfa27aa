"""One pass of the YuNet face detector (Wu et al., 2023), and where its weights come from."""

import hashlib
import math
import operator
import os
import threading
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np

from fer_models.checkpoints.graphs import Message, Model
from fer_models.checkpoints.runtime import session
from fer_models.errors import DetectorError, FerZooError
from fer_models.storage import home, write_bytes

REPOSITORY, FILE = "opencv/face_detection_yunet", "face_detection_yunet_2023mar.onnx"
REVISION = "3cc26e7f1014a5ee5d74a42acee58bafc9d0a310"
SHA256 = "8f2383e4dd3cfbb4553ea8718107fc0423210dc964f9f4280604804ed2552fa4"
PATIENCE = 60  # seconds, for the download

_STRIDES = (8, 16, 32)
_OUTPUTS = [f"{head}_{stride}" for stride in _STRIDES for head in ("cls", "bbox", "obj", "kps")]


class YuNet:
    """Unlike `cv2.FaceDetectorYN`, this takes any size without a reload and can be shared by threads."""

    name = "yunet"

    def __init__(self, threads: int | None = None) -> None:
        path = locate()
        try:
            self._session = session(_for_any_size(Model.FromString(path.read_bytes())).SerializeToString(), threads)
            self(np.zeros((32, 32, 3), np.uint8))
        except Exception as error:  # protobuf's and ONNX Runtime's errors share no narrower base
            raise DetectorError(f"{path} is not a usable YuNet ONNX file: {error}") from error

    def __call__(self, rgb: np.ndarray, lowest: float = 0.5) -> list[np.ndarray]:
        """For each face: x, y, w, h, five landmarks and a score above `lowest`."""
        rows = np.array(self._cells(rgb, lowest)).reshape(-1, 15)
        kept = cv2.dnn.NMSBoxes(rows[:, :4].tolist(), rows[:, 14].tolist(), lowest, 0.3)
        return [_vote(rows, rows[index], lowest) for index in kept]

    def _cells(self, rgb: np.ndarray, lowest: float) -> list[list[float]]:
        height, width = rgb.shape[:2]
        planes = np.zeros((1, 3, height + -height % 32, width + -width % 32), np.float32)
        for plane, colour in zip(planes[0, ::-1], cv2.split(rgb), strict=True):  # it wants BGR
            plane[:height, :width] = colour
        outputs, found = self._session.run(_OUTPUTS, {"input": planes}), []
        for level, stride in enumerate(_STRIDES):
            face, boxes, objectness, points = outputs[4 * level : 4 * level + 4]
            squared = (face * objectness).ravel()
            cells = np.flatnonzero(squared > lowest**2)
            if not len(cells):
                continue
            # A handful of cells, for which plain numbers are several times faster than arrays.
            columns = (column.tolist() for column in (cells, boxes[0, cells], points[0, cells], squared[cells]))
            for cell, (dx, dy, log_w, log_h), offsets, score in zip(*columns, strict=True):
                (y, x), w, h = divmod(cell, planes.shape[3] // stride), math.exp(log_w), math.exp(log_h)
                geometry = [x + dx - w / 2, y + dy - h / 2, w, h, *map(operator.add, (x, y) * 5, offsets)]
                found.append([*(stride * value for value in geometry), math.sqrt(score)])
        return found


def _vote(rows: np.ndarray, best: np.ndarray, lowest: float) -> np.ndarray:
    """The mean of the cells that saw one face. The surest cell alone jumps about from one frame to the next."""
    weights = (rows[:, 14] - lowest + 1e-6) * (np.abs(rows[:, :4] - best[:4]).max(1) <= 0.3 * best[2])
    return np.append(weights @ rows[:, :14] / weights.sum(), best[14])


def _for_any_size(model: Message) -> Message:
    height, width = model.graph.input[0].type.tensor_type.shape.dim[2:]
    for side, name in ((height, "height"), (width, "width")):
        side.Clear()
        side.dim_param = name
    model.graph.ClearField("value_info")
    for output in model.graph.output:
        output.type.tensor_type.ClearField("shape")
    return model


def locate() -> Path:
    """The detector's file: the user's, else the Hub's."""
    if supplied := os.environ.get("FER_ZOO_DETECTOR"):
        return Path(supplied).expanduser()
    copy = home() / "detector" / FILE  # kept so that later runs need not import the Hub's client
    if _intact(copy):
        return copy
    try:
        path = _download()
    except FerZooError as error:
        raise DetectorError(
            f"The face detector can't be downloaded. {error} Get {FILE} from https://huggingface.co/{REPOSITORY} "
            "and set FER_ZOO_DETECTOR to its path."
        ) from error
    with suppress(OSError):  # a read-only home must not stop a prediction
        write_bytes(copy, path.read_bytes())
    return path


def _download() -> Path:
    from fer_models.checkpoints.hub import download_file

    result: Future[Path] = Future()

    def download() -> None:
        try:
            result.set_result(download_file(REPOSITORY, FILE, REVISION))
        except Exception as error:  # whatever it is, the caller reports it
            result.set_exception(error if isinstance(error, FerZooError) else DetectorError(repr(error)))

    # The client's own time-outs and retries add up to minutes on a network that drops packets.
    threading.Thread(target=download, daemon=True).start()
    try:
        path = result.result(PATIENCE)
    except TimeoutError as error:
        raise DetectorError(f"The Hub did not answer in {PATIENCE} seconds.") from error
    if not _intact(path):
        raise DetectorError(f"{path.resolve()} has the wrong hash; delete it.")
    return path


def _intact(path: Path) -> bool:
    return path.is_file() and hashlib.sha256(path.read_bytes()).hexdigest() == SHA256
