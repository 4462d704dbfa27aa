"""What Photo, Compare and Neutralise share: the visitor's one photo, and close-ups of its faces."""

from collections.abc import Callable
from functools import cache
from typing import Any

import cv2
import gradio as gr
import numpy as np

from demo import pages, photos
from demo.markup import data_url, render
from demo.photos import Photo
from demo.server import actions
from demo.server.actions import Action
from demo.server.files import PHOTO_BYTES
from fer_models import Face
from fer_models.checkpoints.explain import Explanation
from fer_models.checkpoints.spec import Alignment, Spec
from fer_models.faces.align import cut_faces
from fer_models.faces.geometry import shrink, then
from fer_models.faces.read import read_image
from fer_models.render import heat_layer

CLOSE_UP, THUMBNAIL = (Spec(size, 3, Alignment(face=0.75, x=0.5, y=0.52)) for size in (288, 96))


@cache
def _examples() -> list[tuple[str, str, str]]:
    return [
        (key, name, data_url(shrink(read_image(photos.example(key)), 200))) for key, name in photos.EXAMPLES.items()
    ]


def close_up(face: Face, spec: Spec = CLOSE_UP) -> str:
    return data_url(cut_faces([face.portrait], spec)[0])


def heat(why: Explanation, from_photo: np.ndarray | None = None) -> dict[str, Any]:
    """What the `heat` macro lays over the photo, or over the view of it that `from_photo` gives."""
    back = cv2.invertAffineTransform(why.transform)
    matrix = back if from_photo is None else then(back, from_photo)
    picture, side = data_url(heat_layer(why.heat_map)), len(why.heat_map)
    return {"label": why.label, "picture": picture, "side": side, "matrix": matrix.T.ravel().tolist()}


def heat_on_close_up(why: Explanation, face: Face) -> dict[str, Any]:
    return heat(why, face.portrait.transform(CLOSE_UP))


def build(title: str, values: Callable[[Photo, Action], dict[str, Any]], method: bool = False) -> None:
    """A tab that fills the template of its name with `values`, whenever the photo or a choice changes."""
    name = title.lower()

    def draw(action: Action) -> dict[str, Any]:
        photo = photos.kept(action)
        if not photo.faces:
            return {"html": render("no_face", photo=photo)}
        thumbnails = [close_up(face, THUMBNAIL) for face in photo.faces]
        shared = {"photo": photo, "chosen": photo.chosen(action), "thumbnails": thumbnails, "side": CLOSE_UP.size}
        return {"html": render(name, **shared | values(photo, action))}

    actions.on("keep", photos.keep, PHOTO_BYTES)
    actions.on(name, draw)
    with gr.Tab(title):
        pages.view(render("looking", name=name, method=method, limit=PHOTO_BYTES, examples=_examples()), "looking.js")
