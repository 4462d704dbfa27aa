"""Video: an annotated clip, a timeline for each person, and a CSV."""

import shutil

import gradio as gr

from demo import clips, pages, zoo
from demo.records import TextWriter
from demo.server.files import CLIP_BYTES, new_folder, offer, taking
from fer_models import FerZooError
from fer_models.analysis import Reading, Table
from fer_models.faces.geometry import shrink
from fer_models.faces.video import writing

LONG_SIDE = 1280  # of the annotated clip


def annotate(model: str, event: gr.EventData, request: gr.Request, progress: gr.Progress = gr.Progress()) -> str:  # noqa: B008
    movie, table = new_folder("result") / "annotated.mp4", new_folder("result") / "faces.csv"
    timeline = clips.Timeline()
    try:
        with (
            taking(event._data.get("upload"), CLIP_BYTES) as file,
            clips.quota.held_by(request),
            writing(movie) as append,
            table.open("w", encoding="utf-8", newline="") as out,
        ):
            rows = TextWriter("csv", Table.of(zoo.recognizer(model)), out)
            for frame in clips.frames(file, model, lambda done: progress(done, desc="Reading faces")):
                append(frame.seconds, shrink(frame.annotated(), LONG_SIDE))
                timeline.add(frame)
                rows.write(Reading.of(file.name, frame))
    except FerZooError as error:
        for made in (movie, table):
            shutil.rmtree(made.parent, ignore_errors=True)
        return pages.problem(error)
    return pages.render("video", timeline=timeline, movie=offer(movie), table=offer(table))


def build() -> None:
    with gr.Tab("Video"):
        with gr.Row():
            with gr.Column(scale=3):
                hint = f"MP4, MOV or WebM of at most {clips.MAX_SECONDS // 60} minutes"
                source = pages.dropzone("a clip", "video/*,.mkv", CLIP_BYTES, hint)
            with gr.Column(scale=2):
                method = pages.method_picker()
        empty = "You get the clip with every face marked, a timeline for each person, and a CSV."
        output = pages.view(pages.render("notice", text=empty, kind="empty"), "video.js", min_height=120)
        source.upload(annotate, method, output, api_visibility="private", **clips.QUEUE)
