"""Neutralise: the face with its expression taken out, and what each generator made of it."""

from pathlib import PurePath
from typing import Any

import numpy as np

from demo import photos
from demo.markup import jpeg, square_around
from demo.photos import PREVIEW, Photo
from demo.server import actions
from demo.server.actions import Action
from demo.tabs import looking
from fer_models.checkpoints.explain import Explanation
from fer_models.errors import InputError
from fer_models.faces.geometry import shrink
from fer_models.faces.read import read_image

MODEL = "cycle_neutral.fer2013"
INPUT = "input"  # among the scores, the face as it is


def _neutralised(photo: Photo, action: Action) -> tuple[Explanation, str, np.ndarray, np.ndarray]:
    """With the generator that was picked or else the best, and the whole photo before and after it."""
    why = photo.explain(action, MODEL)
    assert why
    scores, before = why.readings["Neutrality"], read_image(photo.content)
    generator = action.fields.get("generator", "")
    if generator not in scores:
        generator = INPUT if scores[INPUT] > 0 else max(scores, key=scores.__getitem__)
    return why, generator, before, before if generator == INPUT else why.neutralised(before, f"Generator: {generator}")


def values(photo: Photo, action: Action) -> dict[str, Any]:
    why, generator, *whole = _neutralised(photo, action)
    close = [shrink(square_around(image, photo.faces[photo.chosen(action)].box, 1.7), PREVIEW) for image in whole]
    return {"model": MODEL, "why": why, "generator": generator, "close": close}


def download(action: Action) -> dict[str, Any]:
    photo = photos.kept(action)
    if not photo.faces:
        raise InputError(f"No face was found in {photo.name}.")
    return {"name": f"{PurePath(photo.name).stem}.neutralised.jpg", "file": jpeg(_neutralised(photo, action)[-1], 95)}


def build() -> None:
    actions.on("neutralised", download)
    looking.build("Neutralise", values)
