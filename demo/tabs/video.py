"""Video: an annotated clip, a timeline for each person, and a CSV."""

import io
from pathlib import PurePath
from typing import Any

import gradio as gr

from demo import clips, pages, zoo
from demo.records import TextWriter
from demo.server import actions
from demo.server.actions import Action
from demo.server.files import CLIP_BYTES
from demo.server.visitors import CLIPS
from demo.timeline import Timeline
from fer_models.analysis import Reading, Table
from fer_models.errors import InputError
from fer_models.faces.geometry import shrink

LONG_SIDE = 1280  # of the annotated clip


def annotate(action: Action) -> dict[str, Any]:
    from fer_models.faces.video import writing  # FFmpeg is slow to import, and the app starts without it

    model, name = action.fields.get("model") or zoo.default(), action.file_name
    recognizer, timeline, table = zoo.recognizer(model, action.tell), Timeline(), io.StringIO()
    rows = TextWriter("csv", Table(recognizer.labels, model), table)
    damage = None
    with action.file() as file:
        movie = file.with_name(".annotated.mp4")  # no upload's name starts with a dot
        with writing(movie) as append:
            try:
                for frame, done in clips.frames(file, recognizer):
                    action.tell(None, done)
                    append(frame.seconds, shrink(frame.annotated(), LONG_SIDE))
                    timeline.add(frame)
                    rows.write(Reading.of(name, frame))
            except InputError as error:
                if not timeline.spells or action.abandoned:
                    raise
                damage = str(error).replace(str(file), name)
                rows.write(Reading(name, error=damage))
        content = movie.read_bytes()
    shown = {"name": name, "stem": PurePath(name).stem, "model": model, "damage": damage}
    html = pages.render("video_result", timeline=timeline, **shown)
    return {"html": html, "movie": content, "table": table.getvalue().encode()}


def build() -> None:
    actions.on("video", annotate, CLIP_BYTES, CLIPS)
    with gr.Tab("Video"):
        pages.view(pages.render("video", limit=CLIP_BYTES, seconds=clips.MAX_SECONDS), "timeline.js", "video.js")
