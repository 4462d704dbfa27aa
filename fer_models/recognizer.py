"""From a photo to its faces' expressions."""

import threading
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from fer_models.checkpoints.cuda import Faster
from fer_models.checkpoints.files import DEFAULT_MODEL, open_checkpoint
from fer_models.checkpoints.runtime import cpu_network
from fer_models.errors import InputError
from fer_models.faces.align import cut, ready_cut_batch, to_crop
from fer_models.faces.detect import FACE_IN_WINDOW, FINEST, Detection, Detector, shared_detector
from fer_models.faces.geometry import clip_box
from fer_models.faces.read import Draft, Picture, read_draft, read_image

if TYPE_CHECKING:
    from fer_models.checkpoints.explain import Explainer, Explanation
    from fer_models.stream import Frame


class Face(dict[str, Any]):
    """One face's result. It is a dict of plain values, so `json.dumps` takes it as it is."""

    crop: np.ndarray  # what the model saw: (48, 48) uint8
    transform: np.ndarray  # 2×3, from the photo to the crop

    @property
    def label(self) -> str:
        return self["label"]

    @property
    def probabilities(self) -> dict[str, float]:
        return self["probabilities"]

    @property
    def box(self) -> tuple[int, int, int, int]:
        """x, y, w, h, inside the upright photo."""
        return self["box"]

    @property
    def landmarks(self) -> list[tuple[float, float]]:
        """Eyes, nose tip and mouth corners; empty for a supplied box in which no face was seen."""
        return self["landmarks"]


class Recognizer:
    """A model by name, folder or `hf-hub:owner/repo`. Safe to share between threads.

    `threads` caps the cores that one call uses; by default it takes them all.
    """

    def __init__(self, model: str | Path = DEFAULT_MODEL, threads: int | None = None) -> None:
        self.checkpoint = open_checkpoint(model)
        self.labels = list(self.checkpoint.config.labels)
        self._threads = threads
        self._network = Faster(self.checkpoint.folder, cpu_network(self.checkpoint, threads))
        self._explainer: Explainer | None = None
        self._explaining = threading.Lock()

    @property
    def detector(self) -> Detector:
        """Loaded on first use; its `name` says which one it is."""
        return shared_detector(self._threads)

    def predict(self, image: Picture, boxes: ArrayLike | None = None) -> list[Face]:
        """Every face from left to right or, given x, y, w, h boxes, one face for each."""
        if boxes is None:
            return self.predict_draft(read_draft(image, FINEST))
        photo = read_draft(image)
        supplied = [Detection(box) for box in _checked(boxes, *photo.size)]
        # Other detectors frame a face differently, so ours frames it again where it can see it.
        faces = self.classify(photo, [self.detector.confirm(photo.rgb, face) or face for face in supplied])
        for face, given in zip(faces, supplied, strict=True):
            face["box"] = clip_box(given.box, *photo.size)
        return faces

    def predict_draft(self, draft: Draft) -> list[Face]:
        """Every face. The picture is decoded in full only if one is too small to be read from the draft."""
        candidates = self.detector.candidates(draft.rgb, scale=draft.scale)
        if any(candidate.size < FACE_IN_WINDOW for candidate in candidates):
            candidates, draft = [candidate.scaled(draft.scale) for candidate in candidates], draft.in_full()
        return self.classify(draft, self.detector.confirm_all(draft.rgb, candidates))

    def predict_cropped(self, image: Picture) -> Face:
        """The result for a picture that is already only a face."""
        rgb = read_image(image)
        (height, width), crops = rgb.shape[:2], ready_cut_batch([rgb])
        face = Face(self.verdict(self.predict_crops(crops)[0]), box=(0, 0, width, height), landmarks=[])
        face.crop, face.transform = crops[0], np.array([[48 / width, 0, 0], [0, 48 / height, 0]])
        return face

    def predict_video(self, path: str | Path) -> "Iterator[Frame]":
        """A clip's frames, one at a time, each with its faces; people keep their numbers."""
        from fer_models.stream import frames  # photos need neither FFmpeg nor SciPy

        return frames(self, Path(path).expanduser())

    def predict_crops(self, crops: Picture | Iterable[Picture]) -> np.ndarray:
        """Probabilities (N, len(labels)) for ready-cut faces of any size, grey or RGB."""
        return self._network(ready_cut_batch(crops))

    def classify(self, draft: Draft, detections: Sequence[Detection]) -> list[Face]:
        """The results, in the full picture's pixels, for faces already found in the draft's."""
        crops = np.array([cut(draft.rgb, to_crop(detection)) for detection in detections])
        faces = []
        for detection, crop, row in zip(detections, crops, self.predict_crops(crops), strict=True):
            found = detection.scaled(draft.scale)
            points = [] if found.landmarks is None else found.landmarks.clip(0, draft.size).round(1).tolist()
            face = Face(self.verdict(row), box=clip_box(found.box, *draft.size), landmarks=list(map(tuple, points)))
            face.crop, face.transform = crop, to_crop(found)
            faces.append(face)
        return faces

    def verdict(self, probabilities: np.ndarray) -> dict[str, Any]:
        """One row of probabilities as a result's `label` and `probabilities`."""
        by_label = dict(zip(self.labels, probabilities.tolist(), strict=True))
        return {"label": self.labels[probabilities.argmax()], "probabilities": by_label}

    def explain(self, face: Face, label: str | None = None) -> "Explanation":
        """The heat map for `label` (by default this model's verdict) and the method's own pictures.

        The first call imports torch, which the gradients need.
        """
        if not hasattr(face, "crop"):
            raise InputError("explain takes one of the faces that predict returned.")
        if label is not None and label not in self.labels:
            raise InputError(f"This model has no class '{label}'; it has {', '.join(self.labels)}.")
        label = label or self.verdict(self.predict_crops(face.crop)[0])["label"]
        with self._explaining:  # hooks on the torch module would see another thread's face
            if self._explainer is None:
                from fer_models.checkpoints.explain import Explainer

                self._explainer = Explainer(self.checkpoint.folder)
            return self._explainer.explain(face.crop, face.transform, label)


def _checked(boxes: ArrayLike, width: int, height: int) -> np.ndarray:
    try:
        array = np.array(boxes, np.float64, ndmin=2)
    except (TypeError, ValueError) as error:
        raise InputError("boxes must be rows of four numbers: x, y, w, h.") from error
    if not array.size:
        return array.reshape(0, 4)
    if array.shape[1:] != (4,) or not np.isfinite(array).all():
        raise InputError("boxes must be rows of four numbers: x, y, w, h.")
    for box in array:
        if min(clip_box(box, width, height)[2:]) < 2 or box[2:].max() > 2 * max(width, height):
            raise InputError(f"The box {box.tolist()} is not x, y, w, h in pixels of this {width}×{height} image.")
    return array
