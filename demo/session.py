"""A visitor's photo, and the wiring that the three tabs which look at it share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import gradio as gr
import numpy as np

from demo import pages, zoo
from demo.server.files import PHOTO_BYTES, taking
from demo.server.memory import Kept
from fer_models import DEFAULT_MODEL, Face, FerZooError
from fer_models.faces.detect import FINEST
from fer_models.faces.geometry import shrink
from fer_models.faces.read import read_draft, read_image

KEPT_SECONDS = 900
PREVIEW = 1000  # long side
EXAMPLES = {"eileen_collins": "Eileen Collins", "grace_hopper": "Grace Hopper", "both": "Both portraits"}


@dataclass(frozen=True)
class Photo:
    """Held in memory only. The pixels are kept small; the file is decoded again where all are needed."""

    content: Kept
    preview_jpeg: bytes
    size: tuple[int, int]  # of the original, which the faces' boxes refer to
    faces: list[Face]
    chosen: int = 0
    label: str | None = None  # the class whose heat map is shown; by default the verdict
    generator: str | None = None  # the one laid on the photo; by default the one that neutralised it

    @property
    def face(self) -> Face:
        return self.faces[self.chosen]

    def preview(self) -> np.ndarray:
        """Decoded anew at each call."""
        return read_image(self.preview_jpeg)


def load(file: Path) -> Photo:
    draft = read_draft(file, FINEST)
    faces = zoo.recognizer(DEFAULT_MODEL).predict_draft(draft)
    largest = max(range(len(faces)), key=lambda index: faces[index].box[2], default=0)
    return Photo(
        Kept(file.read_bytes()), pages.encode(shrink(draft.rgb, PREVIEW), quality=95), draft.size, faces, largest
    )


@cache
def _thumbnails() -> tuple[Any, ...]:
    folder = pages.FOLDER / "examples"
    return tuple((key, name, shrink(read_image(folder / f"{key}.jpg"), 200)) for key, name in EXAMPLES.items())


def photo_dropzone() -> gr.HTML:
    return pages.dropzone("a photo", "image/*,.heic,.heif", PHOTO_BYTES, "JPEG, PNG, HEIC or WebP", _thumbnails())


def _after(photo: Photo | None, event: Any) -> Photo | None:
    """The photo once an upload or a click has been applied."""
    event = event if isinstance(event, dict) else {}
    if "upload" in event:
        with taking(event["upload"], PHOTO_BYTES) as file:
            return load(file)
    if str(event.get("example")) in EXAMPLES:
        return load(pages.FOLDER / "examples" / f"{event['example']}.jpg")
    if photo and event.get("face") in map(str, range(len(photo.faces))):
        return replace(photo, chosen=int(event["face"]), label=None, generator=None)
    picked: dict[str, Any] = {key: str(event[key]) for key in ("label", "generator") if key in event}
    return photo and replace(photo, **picked)


def show_photo(
    tab: gr.Tab, shared: gr.State, source: gr.HTML, draw: Callable[..., str], controls: Sequence[gr.Dropdown] = ()
) -> None:
    """Add the view that `draw(photo, *controls)` fills, and redraw it whenever anything changes."""
    output = pages.view()

    def update(event: gr.EventData, photo: Photo | None, *values: Any) -> tuple[Photo | None, str]:
        try:
            photo = _after(photo, event._data)
            if photo is None or not photo.faces:
                return photo, pages.render("no_face", photo=photo)
            return photo, draw(photo, *values)
        except FerZooError as error:
            return photo, pages.problem(error)

    triggers = [tab.select, source.upload, source.select, output.select, *(control.change for control in controls)]
    gr.on(triggers, update, [shared, *controls], [shared, output], trigger_mode="always_last", **pages.DIRECT)
