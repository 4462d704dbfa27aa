"""A face keeps its source pixels, as a `Portrait`, until `cut_faces` cuts it to a model's spec."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field

import cv2
import numpy as np

from fer_models.checkpoints.spec import Spec
from fer_models.checkpoints.spec import as_input as as_input
from fer_models.faces.detection import Detection
from fer_models.faces.geometry import footprint, halve, resample, similarity, then
from fer_models.faces.read import Picture, read_image, to_uint8

KEPT = 225  # pixels; a face is halved for as long as that leaves it this large
KEPT_WHOLE = 512  # the same for the shorter side of a ready-cut picture
MARGIN = 0.25  # kept on each side of FER2013's framing, in face sizes


@dataclass(frozen=True, eq=False)
class Portrait:
    """One face's own pixels."""

    pixels: np.ndarray  # uint8, (H, W) or (H, W, 3)
    # 2×3, from the pixels to where the face is level, centred on zero and of size one. None if it is ready cut.
    frame: np.ndarray | None = None
    from_photo: np.ndarray = field(default_factory=lambda: np.eye(2, 3))  # to the pixels
    mesh: np.ndarray | None = None  # (128, 3), in the photo

    @staticmethod
    def whole(picture: Picture) -> "Portrait":
        """Of a picture that is already only a face."""
        pixels = rgb = read_image(picture)
        while min(pixels.shape[:2]) >= 2 * KEPT_WHOLE:
            pixels = cv2.resize(pixels, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        grey = np.array_equal(pixels[..., :2], pixels[..., 1:])
        scale = np.divide(pixels.shape[1::-1], rgb.shape[1::-1])
        return Portrait((pixels[..., 0] if grey else pixels).copy(), None, np.eye(2, 3) * scale[:, None])

    @staticmethod
    def around(rgb: np.ndarray, face: Detection, scale: float = 1) -> "Portrait":
        """Of a face found in `rgb`, which is the photo reduced by `scale`. It holds no reference to the photo."""
        frame, usual = similarity(face.centre, (0, 0), 1 / face.size, face.tilt), Spec()
        x, y, w, h = footprint(_to_crop(frame, usual), usual.size, rgb)
        halvings = max(0, math.floor(math.log2(min(face.size, max(1, w), max(1, h)) / KEPT)))
        # The margin is in whole blocks, so that the same pixels are averaged as without it.
        step = 1 << halvings
        margin = step * math.ceil(MARGIN * face.size / step)
        left, top = max(x - margin, x % step), max(y - margin, y % step)
        pixels = rgb[top : y + h + margin, left : x + w + margin]
        for _ in range(halvings):
            pixels = halve(pixels)
        back = np.array([[step, 0, left], [0, step, top]], float)
        mesh = None if face.mesh is None else face.mesh * scale
        return Portrait(pixels.copy(), then(back, frame), cv2.invertAffineTransform(back * scale), mesh)

    def transform(self, spec: Spec) -> np.ndarray:
        """2×3, from the photo to the crop that `spec` asks for."""
        if self.frame is None:
            return self.from_photo * (spec.size / np.array(self.pixels.shape[1::-1]))[:, None]
        return then(self.from_photo, _to_crop(self.frame, spec))


Faces = Portrait | Picture | Iterable[Portrait | Picture]


def cut_faces(faces: Faces, spec: Spec) -> np.ndarray:
    """(N, size, size) or (N, size, size, 3) uint8. Pictures are taken to be ready cut, and are only resized."""
    faces = one_by_one(faces)
    if isinstance(faces, np.ndarray) and faces.shape[1:] == spec.shape:
        return faces
    return np.array([_cut(face, spec) for face in faces], np.uint8).reshape(-1, *spec.shape)


def one_by_one(faces: Faces) -> Iterable[Portrait | Picture]:
    """One face or many, as many. An array of pixels comes back as uint8, with any channels last."""
    if isinstance(faces, np.ndarray) and faces.dtype != object:
        if not faces.size and faces.ndim and not len(faces):
            return []
        if faces.ndim < 3 or (faces.ndim == 3 and faces.shape[2] <= 4) or not faces.size:
            return [faces]
        if faces.ndim == 4 and faces.shape[1] in (1, 3) and faces.shape[3] > 4:
            faces = faces.transpose(0, 2, 3, 1)
        return to_uint8(faces[..., 0] if faces.shape[3:] == (1,) else faces, "The array")
    if isinstance(faces, str | bytes | bytearray | memoryview) or hasattr(faces, "read"):
        return [faces]  # type: ignore[list-item]
    return faces if isinstance(faces, Iterable) else [faces]


def _cut(face: Portrait | Picture, spec: Spec) -> np.ndarray:
    if isinstance(face, Portrait) and face.frame is not None:
        view = resample(face.pixels, _to_crop(face.frame, spec), spec.size, cv2.BORDER_REPLICATE)
        return _with_channels(view, spec)
    pixels = _with_channels(face.pixels if isinstance(face, Portrait) else read_image(face), spec)
    shrinking = min(pixels.shape[:2]) >= spec.size
    return cv2.resize(pixels, (spec.size, spec.size), interpolation=cv2.INTER_AREA if shrinking else cv2.INTER_CUBIC)


def _with_channels(pixels: np.ndarray, spec: Spec) -> np.ndarray:
    if pixels.ndim == len(spec.shape):
        return pixels
    return cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY if spec.channels == 1 else cv2.COLOR_GRAY2RGB)


def _to_crop(frame: np.ndarray, spec: Spec) -> np.ndarray:
    place = spec.alignment
    return spec.size * then(frame, np.array([[place.face, 0, place.x], [0, place.face, place.y]]))
