"""From a photo to its faces' expressions."""

import logging
import math
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, lru_cache, partial
from itertools import islice
from numbers import Integral, Real
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import cv2
import numpy as np
from numpy.typing import ArrayLike

from fer_models.analysis import analyse
from fer_models.checkpoints.explain import Explanation
from fer_models.checkpoints.files import DEFAULT_MODEL, HUB_PREFIX, WEIGHTS, list_models, open_checkpoint
from fer_models.checkpoints.heat import heat_map
from fer_models.checkpoints.runtime import Network
from fer_models.errors import InputError
from fer_models.faces import neutral, points
from fer_models.faces.align import Faces, Portrait, cut_faces, one_by_one
from fer_models.faces.detect import FINEST, Detector, shared_detector
from fer_models.faces.detection import Detection
from fer_models.faces.face import UNCERTAIN, Face
from fer_models.faces.geometry import clip_box
from fer_models.faces.read import Draft, Picture, read_draft, read_image
from fer_models.faces.turns import at_any_roll
from fer_models.stream import Frame, frames

if TYPE_CHECKING:
    from pandas import DataFrame

CHUNK = 256  # faces cut at a time
SHARP = 72  # pixels: a face this large in a reduced picture has all the detail that the mesh needs

log = logging.getLogger(__name__)


class Recognizer:
    """A model by name, folder or `hf-hub:owner/repo`. Safe to share between threads, and to pickle.

    `threads` caps the cores that one call uses; by default it takes them all. The model runs on `device`, which names
    one of ONNX Runtime's providers, such as `cuda`. Faces are always found on the CPU.
    """

    def __init__(self, model: str | Path = DEFAULT_MODEL, threads: int | None = None, device: str = "cpu") -> None:
        self.threads = _whole_number("threads", threads, most=1024)
        self.checkpoint, self.device = open_checkpoint(model), device
        self.name, self.spec = self.checkpoint.config.name, self.checkpoint.config.spec
        self.labels = list(self.spec.labels)
        self._network = Network(self.checkpoint, self.threads, device)
        by_name = model in list_models() or str(model).startswith(HUB_PREFIX)
        written = (self.checkpoint.folder / WEIGHTS).stat().st_mtime_ns
        self._recipe = model if by_name else self.checkpoint.folder, self.threads, device, written

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickled, (type(self), *self._recipe)

    @property
    def detector(self) -> Detector:
        """Loaded on first use; its `name` says which one it is."""
        return shared_detector(self.threads)

    @cached_property
    def for_clips(self) -> "Recognizer":
        """The same model on one thread, unless it is large: a clip's steps run side by side and fill the cores."""
        alone = self.threads == 1 or self.device.lower() != "cpu" or self.checkpoint.config.macs > 1e9
        return self if alone else Recognizer(self.checkpoint.folder, threads=1)

    def predict(
        self,
        image: Picture,
        boxes: ArrayLike | None = None,
        bgr: bool = False,
        min_size: float | None = None,
        max_faces: int | None = None,
    ) -> list[Face]:
        """Every face from left to right or, given x, y, w, h boxes, one face for each.

        `bgr` says that an array has OpenCV's order of channels. Faces whose box has a side under `min_size` pixels are
        left out, and of more than `max_faces` the largest are kept.
        """
        if not isinstance(bgr, bool | np.bool_):
            raise InputError(f"bgr must be True or False, not {bgr!r}.")
        if bgr and isinstance(image, np.ndarray):
            image = cv2.cvtColor(read_image(image), cv2.COLOR_BGR2RGB)
        if boxes is None:
            return self.predict_draft(read_draft(image, FINEST), min_size, max_faces)
        if min_size is not None or max_faces is not None:
            raise InputError("With boxes there is one face for each box, so leave out min_size and max_faces.")
        photo = read_draft(image)
        supplied = [Detection(box) for box in _checked(boxes, *photo.size)]
        # Other detectors frame a face differently, so ours frames it again where it can see it.
        faces = self.classify(photo, [self.detector.confirm(photo.rgb, face) or face for face in supplied])
        for face, given in zip(faces, supplied, strict=True):
            face["box"] = clip_box(given.box, *photo.size)
        return faces

    def predict_draft(self, draft: Draft, min_size: float | None = None, max_faces: int | None = None) -> list[Face]:
        """Every face. The picture is decoded in full only if one is too small to be read from the draft."""
        smallest, most = _length("min_size", min_size), _whole_number("max_faces", max_faces)
        needed, sharp = max(SHARP, self.spec.size * self.spec.alignment.face), draft

        def search(turn: int) -> list[Detection]:
            nonlocal sharp
            candidates = self.detector.candidates(draft.rgb, scale=draft.scale, turn=turn)
            if any(candidate.size < needed for candidate in candidates):
                sharp = sharp.in_full()
            # A first guess at a size is rough, so only those that are far too small are spared the second look.
            large = [c.scaled(draft.scale / sharp.scale) for c in candidates if 2 * c.size * draft.scale >= smallest]
            return [face.scaled(sharp.scale) for face in self.detector.confirm_all(sharp.rgb, large)]

        found = at_any_roll(search)
        sides = {k: clip_box(face.bounds, *draft.size)[2:] for k, face in enumerate(found)}
        largest = sorted((k for k in sides if min(sides[k]) >= smallest), key=lambda k: -math.prod(sides[k]))
        return self.classify(sharp, [found[k].scaled(1 / sharp.scale) for k in sorted(largest[:most])])

    def predict_cropped(self, image: Picture) -> Face:
        """The result for a picture that is already only a face."""
        photo = read_draft(image)
        return self._read([Portrait.whole(photo.rgb)], [_place(Detection(np.array([0, 0, *photo.size])), photo)])[0]

    def predict_video(self, path: Picture) -> Iterator[Frame]:
        """A clip's frames, one at a time, each with its faces; people keep their numbers."""
        return frames(self, path)

    def analyse(
        self, sources: Picture | Iterable[Picture], start: float | None = None, end: float | None = None, every: int = 1
    ) -> "DataFrame":
        """One table for photos, clips and folders. Of a clip, it has every `every`th frame from `start` to `end` s."""
        return analyse(self, sources, start, end, every)

    def predict_crops(self, crops: Faces | Face | Iterable[Face]) -> np.ndarray:
        """Probabilities (N, len(labels)) for ready-cut faces of any size, grey or RGB, or for any model's results."""
        faces = one_by_one(cast(Faces, [crops] if isinstance(crops, dict) else crops))
        if isinstance(faces, np.ndarray) and faces.shape[1:] == self.spec.shape:
            return self._network(faces)
        portraits, rows = (getattr(face, "portrait", face) for face in faces), []
        while len(chunk := cut_faces(islice(portraits, CHUNK), self.spec)):
            rows.append(self._network(chunk))
        return np.concatenate(rows) if rows else np.empty((0, len(self.labels)), np.float32)

    def classify(self, draft: Draft, detections: Sequence[Detection]) -> list[Face]:
        """The results, in the full picture's pixels, for faces already found in the draft's."""
        portraits = [Portrait.around(draft.rgb, face, draft.scale) for face in detections]
        return self._read(portraits, [_place(face, draft) for face in detections])

    def reread(self, faces: Sequence[Face]) -> list[Face]:
        """This model's results for the faces that another has given."""
        if not isinstance(faces, Sequence) or not all(hasattr(face, "portrait") for face in faces):
            raise InputError("faces must be a list that predict returned.")
        return self._read([face.portrait for face in faces], faces)

    def _read(self, portraits: Sequence[Portrait], places: Sequence[dict[str, Any]]) -> list[Face]:
        crops, faces = cut_faces(portraits, self.spec), []
        for portrait, place, crop, row in zip(portraits, places, crops, self._network(crops), strict=True):
            verdict = self.verdict(row)
            face = Face(verdict | place | verdict)  # first in order, and over any earlier one
            face["uncertain"] = bool(row.max() < UNCERTAIN) or face.poorly_seen
            face.portrait, face.spec, face.crop = portrait, self.spec, crop
            faces.append(face)
        return faces

    def verdict(self, probabilities: np.ndarray) -> dict[str, Any]:
        """One row of probabilities as a result's `label` and `probabilities`."""
        by_label = dict(zip(self.labels, probabilities.tolist(), strict=True))
        return {"label": self.labels[probabilities.argmax()], "probabilities": by_label}

    def explain(self, face: Face, label: str | None = None) -> Explanation:
        """The heat map for `label` (by default this model's verdict) and the method's own pictures."""
        if not hasattr(face, "portrait"):
            raise InputError(f"face must be one of the faces that predict returned, not {type(face).__name__}.")
        if label is not None and not (isinstance(label, str) and label in self.labels):
            raise InputError(f"label must be one of {', '.join(self.labels)}; this model has no class '{label}'.")
        (crop,) = cut_faces(face.portrait, self.spec)
        wanted = None if label is None else self.labels.index(label)
        index, heat = heat_map(self._network, crop, wanted, self.checkpoint.config.macs)
        transform, at_rest = face.portrait.transform(self.spec), partial(self.neutralise, face=face)
        return Explanation(self.labels[index], heat, crop, transform, self.checkpoint, at_rest)

    def neutralise(self, image: Picture, face: Face | None = None, strength: float = 1.0) -> np.ndarray:
        """The whole image in RGB, with one face or every face at rest. `strength` runs from 0 to 1.

        A face that can't be done well is left alone, with a warning in the log.
        """
        if face is not None and not hasattr(face, "portrait"):
            raise InputError(f"face must be one of the faces that predict returned, not {type(face).__name__}.")
        rgb = read_image(image)
        faces = self.predict(rgb) if face is None else [face]
        rgb, reasons = self.neutralise_faces(rgb, faces, strength)
        for left, reason in zip(faces, reasons, strict=True):
            if reason not in (None, neutral.AT_REST):
                log.warning("The face at %s is left alone: %s.", left.box, reason)
        return rgb

    def neutralise_faces(
        self, image: Picture, faces: Sequence[Face], strength: float = 1.0
    ) -> tuple[np.ndarray, list[str | None]]:
        """The image with these faces at rest and, for each, None or the reason why it is left alone."""
        if isinstance(strength, bool) or not isinstance(strength, Real) or not 0 <= float(strength) <= 1:
            raise InputError(f"strength must be a number from 0 to 1, not {strength!r}.")
        # Other models have other classes, or read them less well.
        reader = self if self._recipe[0] == DEFAULT_MODEL else _default(self.threads)
        return neutral.neutralise(read_image(image), reader.reread(faces), reader, float(strength))


@lru_cache(2)
def _default(threads: int | None) -> Recognizer:
    return Recognizer(threads=threads)


@lru_cache(2)
def _unpickled(kind: type[Recognizer], model: str | Path, threads: int | None, device: str, _: int) -> Recognizer:
    """A pool unpickles its recognizer for every task. Weights written at another time are another model."""
    return kind(model, threads, device)


def _place(face: Detection, draft: Draft) -> dict[str, Any]:
    """What a result says besides its verdict, in the full picture's pixels."""
    face = face.scaled(draft.scale)
    place: dict[str, Any] = {"box": clip_box(face.bounds, *draft.size), "landmarks": [], "score": None, "pose": None}
    if face.landmarks is not None and face.mesh is not None:
        place["landmarks"] = list(map(tuple, face.landmarks.clip(0, draft.size).round(1).tolist()))
        place["score"] = round(face.score, 3)
        place["pose"] = tuple(round(angle, 1) for angle in points.pose(face.mesh))
    return place


def _whole_number(name: str, value: Any, most: float = math.inf) -> int | None:
    if value is not None and (
        isinstance(value, bool) or not isinstance(value, Integral) or not 1 <= int(value) <= most
    ):
        span = "1 or more" if most == math.inf else f"from 1 to {most}"
        raise InputError(f"{name} must be a whole number, {span}, or None, not {value!r}.")
    return value if value is None else int(value)


def _length(name: str, value: Any) -> float:
    if value is not None and (
        isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) < math.inf
    ):
        raise InputError(f"{name} must be a number of pixels, 0 or more, or None, not {value!r}.")
    return float(value or 0)


def _checked(boxes: ArrayLike, width: int, height: int) -> np.ndarray:
    try:
        array = np.array(boxes, np.float64, ndmin=2)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError("boxes must be rows of four numbers: x, y, w, h.") from error
    if not array.size:
        return array.reshape(0, 4)
    if array.shape[1:] != (4,) or not np.isfinite(array).all():
        raise InputError("boxes must be rows of four numbers: x, y, w, h.")
    for box in array:
        if np.abs(box).max() > 2 * max(width, height) or min(clip_box(box, width, height)[2:]) < 2:
            raise InputError(
                f"boxes has {box.tolist()}, which is not x, y, w, h in pixels of this {width}×{height} image."
            )
    return array
