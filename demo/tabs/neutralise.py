"""Neutralise: the photo with its expressions taken out and, beside it, what the paper's CycleGANs make of the face."""

from pathlib import PurePath
from typing import Any

import numpy as np

from demo import photos, zoo
from demo.markup import square_around
from demo.photos import PREVIEW, Photo
from demo.server import actions
from demo.server.actions import Action
from demo.tabs import looking
from fer_models import DEFAULT_MODEL
from fer_models.checkpoints.explain import method_shows
from fer_models.errors import InputError
from fer_models.faces.align import cut_faces
from fer_models.faces.geometry import shrink
from fer_models.faces.neutral.saving import encoded
from fer_models.faces.read import Source, read_image

PAPER = "cycle_neutral.fer2013"
MOST_FACES = 100
STRENGTHS = {str(percent): percent / 100 for percent in range(101)}


def _neutralised(photo: Photo, action: Action) -> tuple[np.ndarray, np.ndarray, dict[int, str | None]]:
    """The whole photo before and after and, for each face that was asked for, any reason to leave it alone."""
    if (strength := STRENGTHS.get(action.fields.get("strength", "100"))) is None:
        raise InputError("The strength must be a whole percentage.")
    recognizer, before = zoo.recognizer(DEFAULT_MODEL, action.tell), read_image(photo.content)
    largest = sorted(range(len(photo.faces)), key=lambda number: -photo.faces[number].box[2])[:MOST_FACES]
    numbers = sorted({photo.chosen(action), *(largest if "every" in action.fields else ())})
    after, reasons = recognizer.neutralise_faces(before, [photo.faces[n] for n in numbers], strength)
    return before, after, dict(zip(numbers, reasons, strict=True))


def values(photo: Photo, action: Action) -> dict[str, Any]:
    before, after, reasons = _neutralised(photo, action)
    face, recognizer = photo.faces[photo.chosen(action)], zoo.recognizer(DEFAULT_MODEL)
    views = [image if len(reasons) > 1 else square_around(image, face.box, 1.7) for image in (before, after)]
    paper = zoo.checkpoints()[PAPER]
    pictures, readings = method_shows(paper, cut_faces(face.portrait, paper.config.spec)[0])
    return {
        "model": DEFAULT_MODEL,
        "views": [shrink(view, PREVIEW) for view in views],
        "reasons": reasons,
        "was": recognizer.reread([face])[0],
        "now": recognizer.predict(after, [face.box])[0],
        "pictures": pictures,
        "scores": readings["Neutrality"],
    }


def download(action: Action) -> dict[str, Any]:
    photo = photos.kept(action)
    if not photo.faces:
        raise InputError(f"No face was found in {photo.name}.")
    name = PurePath(photo.name)
    suffix = ".png" if name.suffix.lower() == ".png" else ".jpg"
    file = encoded(_neutralised(photo, action)[1], Source.of(photo.content, photo.name), suffix)
    return {"name": f"{name.stem}.neutralised{suffix}", "file": file}


def build() -> None:
    actions.on("neutralised", download)
    looking.build("Neutralise", values)
