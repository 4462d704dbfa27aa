"""Compare: one face through every method."""

import timeit
from collections import Counter
from functools import partial

import cv2
import gradio as gr
import numpy as np

from demo import pages, zoo
from demo.session import Photo, photo_dropzone, show_photo
from fer_models.render import lay_heat

ZOOM = 4


def draw(photo: Photo) -> str:
    crop = photo.face.crop
    large = cv2.cvtColor(cv2.resize(crop, None, fx=ZOOM, fy=ZOOM, interpolation=cv2.INTER_CUBIC), cv2.COLOR_GRAY2RGB)
    cards = []
    for name in zoo.configs():
        recognizer = zoo.recognizer(name)
        predict = partial(recognizer.predict_crops, crop[None])
        verdict = recognizer.verdict(predict()[0])
        heat = recognizer.explain(photo.face, verdict["label"]).heat_map
        picture = lay_heat(large.copy(), heat, np.eye(2, 3) / ZOOM)
        milliseconds = 1000 * min(timeit.repeat(predict, number=1, repeat=2))
        cards.append(verdict | {"name": name, "picture": picture, "ms": milliseconds})
    votes = Counter(card["label"] for card in cards).most_common()
    return pages.render("compare", photo=photo, cards=cards, votes=votes)


def build(shared: gr.State) -> None:
    with gr.Tab("Compare") as tab:
        show_photo(tab, shared, photo_dropzone(), draw)
