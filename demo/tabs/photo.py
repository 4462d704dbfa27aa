"""Photo: numbered faces and, for the chosen one, its probabilities, heat map and the method's pictures."""

import gradio as gr
import numpy as np

from demo import pages, zoo
from demo.session import Photo, photo_dropzone, show_photo
from fer_models.render import lay_heat


def draw(photo: Photo, model: str) -> str:
    recognizer = zoo.recognizer(model)
    verdicts = [recognizer.verdict(row) for row in recognizer.predict_crops([face.crop for face in photo.faces])]
    why = recognizer.explain(photo.face, photo.label if photo.label in recognizer.labels else None)
    preview = photo.preview()
    from_preview = why.transform * [*np.divide(photo.size, preview.shape[1::-1]), 1]
    heated = lay_heat(preview.copy(), why.heat_map, from_preview)
    return pages.render("photo", photo=photo, preview=preview, verdicts=verdicts, why=why, heated=heated)


def build(shared: gr.State) -> None:
    with gr.Tab("Photo") as tab:
        with gr.Row():
            with gr.Column(scale=3):
                source = photo_dropzone()
            with gr.Column(scale=2):
                method = pages.method_picker()
        show_photo(tab, shared, source, draw, [method])
