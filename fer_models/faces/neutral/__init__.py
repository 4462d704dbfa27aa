"""Taking the expression out of a face, by moving its own pixels and evening out their light."""

from collections.abc import Sequence

import cv2
import numpy as np

from fer_models.errors import InputError
from fer_models.faces import points as at
from fer_models.faces.detection import TRUSTED, Detection
from fer_models.faces.face import Classifier, Face
from fer_models.faces.geometry import warp
from fer_models.faces.neutral.check import closed_cleanly
from fer_models.faces.neutral.paint import paint
from fer_models.faces.neutral.plan import Plan
from fer_models.faces.neutral.shape import Head, fitted, opening
from fer_models.faces.read import Draft

AT_REST = "it is at rest already"
SMALLEST = 14  # pixels between the outer eye corners
MOST_ASIDE = 50  # degrees
# Gaps between the lips, in distances between the outer eye corners: of a mouth that is open, and one that is too wide.
PARTED, WIDEST = 0.09, 0.42
SETTLED = 0.75  # a first drawing that is this likely to be neutral needs no second


def neutralise(
    rgb: np.ndarray, faces: Sequence[Face], reader: Classifier, strength: float
) -> tuple[np.ndarray, list[str | None]]:
    """A copy of the photo with the `reader`'s faces relaxed, and for each None or the reason why it is left alone."""
    for face in faces:
        if face.mesh is not None and not _is_in(rgb, face):
            size = f"{rgb.shape[1]}×{rgb.shape[0]}"
            raise InputError(f"The face at {face.box} is not in this {size} photo; give the one it came from.")
    result = rgb.copy()
    return result, [_relax(result, face, reader, strength) for face in faces]


def _is_in(rgb: np.ndarray, face: Face) -> bool:
    here = warp(rgb, 4 * face.transform, (4 * face.spec.size,) * 2, cv2.BORDER_REPLICATE)
    here = cv2.resize(here, face.crop.shape[:2], interpolation=cv2.INTER_AREA)
    here, crop = (np.atleast_3d(picture).mean(2, np.float32) for picture in (here, face.crop))
    return cv2.matchTemplate(here, crop, cv2.TM_CCOEFF_NORMED).item() > 0.7


def _relax(rgb: np.ndarray, face: Face, reader: Classifier, strength: float) -> str | None:
    portrait, mesher = face.portrait, reader.detector.mesher
    if portrait.mesh is None:
        return "its features were not located"
    if face["score"] < TRUSTED:
        return "it is too hidden or blurred"
    mesh = mesher.fine(portrait.pixels, portrait.mesh * portrait.from_photo[0, 0] + (*portrait.from_photo[:, 2], 0))
    if reason := objection(mesh, portrait.pixels):
        return reason
    plan = Plan(portrait.pixels, portrait.from_photo, mesh, face.probabilities)
    if face.label == "neutral" and min(_opening(mesh), opening(plan.head.shape)) < PARTED:
        return AT_REST

    # A first drawing, at full strength, is looked at as any photo would be.
    drawing = plan.draw(1, {})
    seen = mesher.fine(drawing.rgb, drawing.mesh)
    if not closed_cleanly(drawing.rgb, drawing.mesh, _opening(seen)):
        return "its lips could not be closed cleanly"
    read = reader.classify(Draft.whole(drawing.rgb), [Detection.of_mesh(seen, 1)])[0].probabilities
    left_over = {} if read["neutral"] > SETTLED else read
    if strength:
        if left_over or strength < 1:
            drawing = plan.draw(strength, left_over)
        paint(rgb, plan.to_view, drawing.field, drawing.change, drawing.rgb)
    return None


def _opening(mesh: np.ndarray) -> float:
    return opening(Head.of(mesh, fitted()["usual"]).shape)


def objection(mesh: np.ndarray, pixels: np.ndarray) -> str | None:
    """Why a face with this mesh can't be done well, if so."""
    head, mouth = Head.of(mesh, fitted()["usual"]), mesh[at.OUTER_LIPS, :2]
    if head.unit < SMALLEST:
        return "it is too small"
    if head.aside > MOST_ASIDE:
        return "it is turned too far from the camera"
    if (mouth < 0).any() or (mouth > pixels.shape[1::-1]).any():
        return "the picture's edge cuts its mouth"
    if opening(head.shape) > WIDEST:
        return "its mouth is open too wide"
    return None
