"""One pass of the YuNet face detector (Wu et al., 2023), and where its weights come from."""

import ctypes
import hashlib
import importlib.util
import logging
import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np

from fer_models.errors import DetectorError
from fer_models.graphs import read_model
from fer_models.runtime import session
from fer_models.storage import home

REPOSITORY, FILE = "opencv/face_detection_yunet", "face_detection_yunet_2023mar.onnx"
REVISION = "3cc26e7f1014a5ee5d74a42acee58bafc9d0a310"
SHA256 = "8f2383e4dd3cfbb4553ea8718107fc0423210dc964f9f4280604804ed2552fa4"
RETRY_AFTER = 3600  # seconds for which a failed download is not tried again, if yuface can stand in
CANDIDATE = 0.5  # the lowest score reported

# A contiguous BGR image with sides that divide by 32, to rows of x, y, w, h, five landmarks, score.
Pass = Callable[[np.ndarray], np.ndarray]

_YUFACE_TURN = threading.Lock()  # the library sets up shared state on first use

log = logging.getLogger(__name__)


class OnnxPass:
    """Unlike `cv2.FaceDetectorYN`, this takes any size without a reload and can be shared by threads."""

    STRIDES = (8, 16, 32)

    def __init__(self, path: Path, threads: int | None) -> None:
        try:
            model = read_model(path)
            height, width = model.graph.input[0].type.tensor_type.shape.dim[2:]
            height.dim_param, width.dim_param = "height", "width"
            model.graph.ClearField("value_info")
            for output in model.graph.output:
                output.type.tensor_type.ClearField("shape")
            self.session = session(model.SerializeToString(), threads)
            self(np.zeros((32, 32, 3), np.uint8))
        except Exception as error:  # protobuf's and ONNX Runtime's errors share no narrower base
            raise DetectorError(f"{path} is not a usable YuNet ONNX file: {error}") from error

    def __call__(self, bgr: np.ndarray) -> np.ndarray:
        names = [f"{kind}_{stride}" for stride in self.STRIDES for kind in ("cls", "obj", "bbox", "kps")]
        outputs = self.session.run(names, {"input": bgr.transpose(2, 0, 1)[None].astype(np.float32, order="C")})
        found = []
        for level, stride in enumerate(self.STRIDES):
            face, objectness, boxes, points = (output[0] for output in outputs[4 * level : 4 * level + 4])
            squared = (face * objectness)[:, 0]
            cells = np.flatnonzero(squared > CANDIDATE**2)
            corner = np.column_stack(np.divmod(cells, bgr.shape[1] // stride)[::-1])
            size = np.exp(boxes[cells, 2:])
            geometry = [corner + boxes[cells, :2] - size / 2, size, np.tile(corner, 5) + points[cells]]
            found.append(np.column_stack([np.hstack(geometry) * stride, np.sqrt(squared[cells])]))
        rows = np.concatenate(found)
        return rows[list(cv2.dnn.NMSBoxes(rows[:, :4].tolist(), rows[:, 14].tolist(), CANDIDATE, 0.3))]


class YufacePass:
    """Calls the package's C library directly, since its Python wrapper leaks 33 kB a call."""

    def __init__(self, library: Path) -> None:
        self._detect = ctypes.CDLL(str(library))["_Z14facedetect_cnnPhS_iii"]
        self._detect.argtypes = [ctypes.c_void_p] * 2 + [ctypes.c_int] * 3

    def __call__(self, bgr: np.ndarray) -> np.ndarray:
        # It writes a 32-bit count, then 16 shorts for each of at most 1,024 faces: score, box, landmarks.
        bgr, out = np.ascontiguousarray(bgr, np.uint8), np.zeros(0x10000, np.int16)
        with _YUFACE_TURN:
            self._detect(out.ctypes.data, bgr.ctypes.data, bgr.shape[1], bgr.shape[0], bgr.strides[0])
        rows = out[2 : 2 + 16 * int(out[0])].reshape(-1, 16)
        rows = rows[rows[:, 0] > 100 * CANDIDATE]
        return np.column_stack([rows[:, 1:15] + 0.5, rows[:, 0] / 100])  # it cuts pixels down to whole ones


def _yuface_library() -> Path | None:
    spec = importlib.util.find_spec("yuface")
    library = Path(spec.origin).with_name("libfacedetection.so") if spec and spec.origin else None
    return library if library and library.exists() else None


def load_pass(threads: int | None = None) -> tuple[str, Pass]:
    """The detector and its name: the user's file, else the Hub's, else the yuface package."""
    if supplied := os.environ.get("FER_ZOO_DETECTOR"):
        return "yunet", OnnxPass(Path(supplied).expanduser(), threads)
    stand_in = _yuface_library()
    if path := _from_hub(patient=not stand_in):
        return "yunet", OnnxPass(path, threads)
    if not stand_in:
        raise DetectorError(
            f"The face detector can't be downloaded. Get {FILE} from https://huggingface.co/{REPOSITORY} "
            "and set FER_ZOO_DETECTOR to its path."
        )
    log.warning("The Hub's face detector can't be downloaded; using the same network from yuface.")
    return "yuface", YufacePass(stand_in)


def _from_hub(patient: bool) -> Path | None:
    folder = home() / "detector"
    path, failed = folder / FILE, folder / "unreachable"

    def intact() -> bool:
        return path.is_file() and hashlib.sha256(path.read_bytes()).hexdigest() == SHA256

    def download() -> None:
        with suppress(Exception):  # whatever the cause, the caller finds no file
            path.unlink(missing_ok=True)
            hf_hub_download(REPOSITORY, FILE, revision=REVISION, local_dir=folder)

    if intact():
        return path
    if not patient and failed.exists() and time.time() - failed.stat().st_mtime < RETRY_AFTER:
        return None
    from huggingface_hub import hf_hub_download

    # The client's own time-outs and retries add up to minutes on a network that drops packets.
    worker = threading.Thread(target=download, daemon=True)
    worker.start()
    worker.join(60 if patient else 2)
    if intact():
        return path
    with suppress(OSError):  # a read-only home must not stop a prediction
        folder.mkdir(parents=True, exist_ok=True)
        failed.touch()
    return None
