"""From a photo to its faces' expressions."""

import threading
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from fer_models.checkpoints.cuda import Faster
from fer_models.checkpoints.files import DEFAULT_MODEL, open_checkpoint
from fer_models.checkpoints.runtime import cpu_network
from fer_models.errors import InputError
from fer_models.faces.align import Faces, Portrait, cut_faces, one_by_one
from fer_models.faces.detect import FACE_IN_WINDOW, FINEST, Detection, Detector, shared_detector
from fer_models.faces.face import Face
from fer_models.faces.geometry import clip_box
from fer_models.faces.read import Draft, Picture, read_draft

if TYPE_CHECKING:
    from fer_models.checkpoints.explain import Explainer, Explanation
    from fer_models.stream import Frame


CHUNK = 256  # faces cut at a time


class Recognizer:
    """A model by name, folder or `hf-hub:owner/repo`. Safe to share between threads.

    `threads` caps the cores that one call uses; by default it takes them all.
    """

    def __init__(self, model: str | Path = DEFAULT_MODEL, threads: int | None = None) -> None:
        self.checkpoint = open_checkpoint(model)
        self.name, self.spec = self.checkpoint.config.name, self.checkpoint.config.spec
        self.labels = list(self.spec.labels)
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
        photo = read_draft(image)
        return self._read([Portrait.whole(photo.rgb)], [{"box": (0, 0, *photo.size), "landmarks": []}])[0]

    def predict_video(self, path: str | Path) -> "Iterator[Frame]":
        """A clip's frames, one at a time, each with its faces; people keep their numbers."""
        from fer_models.stream import frames  # photos need neither FFmpeg nor SciPy

        return frames(self, Path(path).expanduser())

    def predict_crops(self, crops: Faces | Face | Iterable[Face]) -> np.ndarray:
        """Probabilities (N, len(labels)) for ready-cut faces of any size, grey or RGB, or for any model's results."""
        faces = one_by_one([crops] if isinstance(crops, Face) else crops)
        if isinstance(faces, np.ndarray) and faces.shape[1:] == self.spec.shape:
            return self._network(faces)
        portraits, rows = (getattr(face, "portrait", face) for face in faces), []
        while chunk := list(islice(portraits, CHUNK)):
            rows.append(self._network(cut_faces(chunk, self.spec)))
        return np.concatenate(rows) if rows else np.empty((0, len(self.labels)), np.float32)

    def classify(self, draft: Draft, detections: Sequence[Detection]) -> list[Face]:
        """The results, in the full picture's pixels, for faces already found in the draft's."""
        places = []
        for detection in detections:
            found = detection.scaled(draft.scale)
            points = [] if found.landmarks is None else found.landmarks.clip(0, draft.size).round(1).tolist()
            places.append({"box": clip_box(found.box, *draft.size), "landmarks": list(map(tuple, points))})
        return self._read([Portrait.around(draft.rgb, detection, draft.scale) for detection in detections], places)

    def reread(self, faces: Sequence[Face]) -> list[Face]:
        """This model's results for the faces that another has given."""
        return self._read([face.portrait for face in faces], faces)

    def _read(self, portraits: Sequence[Portrait], places: Sequence[dict[str, Any]]) -> list[Face]:
        crops, faces = cut_faces(portraits, self.spec), []
        for portrait, place, crop, row in zip(portraits, places, crops, self._network(crops), strict=True):
            verdict = self.verdict(row)
            face = Face(verdict | place | verdict)
            face.portrait, face.spec, face.crop = portrait, self.spec, crop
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
        if not hasattr(face, "portrait"):
            raise InputError("explain takes one of the faces that predict returned.")
        if label is not None and label not in self.labels:
            raise InputError(f"This model has no class '{label}'; it has {', '.join(self.labels)}.")
        label = label or self.verdict(self.predict_crops(face)[0])["label"]
        with self._explaining:  # hooks on the torch module would see another thread's face
            if self._explainer is None:
                from fer_models.checkpoints.explain import Explainer

                self._explainer = Explainer(self.checkpoint.folder)
            return self._explainer.explain(
                cut_faces(face.portrait, self.spec)[0], face.portrait.transform(self.spec), label
            )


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
