"""The strongest peer that a user could put together: OpenCV's YuNet, and EfficientNet-B0 in ONNX Runtime."""

from collections.abc import Callable
from functools import partial

import cv2
import numpy as np
import timm
import torch

from fer_models.checkpoints.runtime import session
from fer_models.checkpoints.spec import Spec
from fer_models.faces import yunet
from fer_models.faces.align import Portrait, as_input, cut_faces
from fer_models.faces.geometry import clip_box
from fer_models.training.modules import to_onnx
from leaderboard.bench.material import VGA

SIDE = 224


class Assembled:
    """B0's weights are random, which costs the same time."""

    def __init__(self) -> None:
        network, example = timm.create_model("efficientnet_b0", num_classes=8), torch.zeros(1, 3, SIDE, SIDE)
        self._b0 = session(to_onnx(network, args=(example,), input_names=["face"]).SerializeToString(), threads=1)
        cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_ERROR)
        self._detector = cv2.FaceDetectorYN.create(str(yunet.locate()), "", VGA, 0.7)

    def classify(self, blob: np.ndarray) -> np.ndarray:
        return self._b0.run(None, {"face": blob})[0]

    def one_face(self, face: Portrait) -> Callable[[], np.ndarray]:
        return partial(self.classify, as_input(cut_faces(face, Spec(SIDE, 3))))

    def predict(self, rgb: np.ndarray) -> list[np.ndarray]:
        found = self._detector.detect(cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR))[1]
        boxes = [clip_box(row[:4], *VGA) for row in (() if found is None else found)]
        faces = [rgb[y : y + h, x : x + w] for x, y, w, h in boxes if w and h]
        return [self.classify(cv2.dnn.blobFromImage(face, 1 / 255, (SIDE, SIDE))) for face in faces]
