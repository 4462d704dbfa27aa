"""Neutralise: the face with its expression taken out, and what each generator made of it."""

import gradio as gr
import numpy as np

from demo import pages, zoo
from demo.session import PREVIEW, Photo, photo_dropzone, show_photo
from fer_models.faces.geometry import clip_box, shrink
from fer_models.faces.read import read_image

MODEL = "cycle_neutral.fer2013"


def draw(photo: Photo) -> str:
    why = zoo.recognizer(MODEL).explain(photo.face)
    generator, picture = photo.generator, f"Generator: {photo.generator}"
    if picture not in why.pictures:
        generator, picture = why.label, "Neutralised"
    before = read_image(photo.content.read())
    after = why.neutralised(before, picture)

    box = np.array(photo.face.box, float)
    side = 1.7 * box[2:].max()
    x, y, w, h = clip_box(np.array([*(box[:2] + box[2:] / 2 - side / 2), side, side]), *photo.size)
    close = [shrink(image[y : y + h, x : x + w], PREVIEW) for image in (before, after)]
    return pages.render("neutralise", photo=photo, why=why, generator=generator, close=close, whole=after)


def build(shared: gr.State) -> None:
    with gr.Tab("Neutralise") as tab:
        show_photo(tab, shared, photo_dropzone(), draw)
