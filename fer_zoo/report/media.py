"""The report's pictures and clips. They are drawn from the rows, so it doesn't matter where or when those were made."""

import base64
from contextlib import ExitStack, closing
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np

from demo.markup import data_url, jpeg, square_around
from demo.timeline import Timeline
from fer_models import Face
from fer_models.analysis import Reading, Record
from fer_models.errors import InputError
from fer_models.faces import read, video
from fer_models.faces.geometry import shrink
from fer_models.faces.span import Span
from fer_models.storage import write_bytes
from fer_models.stream import Frame, annotate

FOLDER = "index_files"
EMBEDDED = 20 * 2**20  # bytes that travel inside the page; the rest lies in FOLDER, so that the page opens quickly
PHOTO_SIDE, CLIP_SIDE, PORTRAIT_SIDE = 800, 960, 96
PORTRAITS = 24  # of one photo


class Shelf:
    """Where the page's pictures, clips and table go."""

    def __init__(self, root: Path) -> None:
        self.folder, self._room, self._count = root / FOLDER, EMBEDDED, 0
        self.folder.mkdir()

    def new(self, ending: str) -> Path:
        self._count += 1
        return self.folder / f"{self._count:05}{ending}"

    def picture(self, rgb: np.ndarray) -> str:
        if not (address := self._embed(content := jpeg(rgb, 82), "image/jpeg")):
            write_bytes(path := self.new(".jpg"), content)
        return address or f"{FOLDER}/{path.name}"

    def file(self, path: Path, kind: str) -> str:
        """The address of one that is in the folder already, and stays there."""
        return (path.stat().st_size <= self._room and self._embed(path.read_bytes(), kind)) or f"{FOLDER}/{path.name}"

    def _embed(self, content: bytes, kind: str) -> str | None:
        if len(content) > self._room:
            return None
        self._room -= len(content)
        return f"data:{kind};base64,{base64.b64encode(content).decode()}"


@dataclass(frozen=True)
class Photo:
    reading: Reading
    address: str
    faces: list[tuple[Record, str]]  # the first few, each with its portrait's address


def draw_photo(reading: Reading, shelf: Shelf, cropped: bool) -> Photo:
    source = _again(reading)
    with read.opening(source) as image:
        if reading.frame is not None:
            next(islice(read.pages(image), reading.frame, None))
        draft = read.decode(image, source, 2 * PHOTO_SIDE)
    faces = [Face(face, box=np.array(face["box"]) / draft.scale) for face in reading.faces]
    portraits = [shrink(square_around(draft.rgb, face.box, 1.2), PORTRAIT_SIDE) for face in faces[:PORTRAITS]]
    shown = annotate(draft.rgb, [] if cropped else faces, PHOTO_SIDE)
    return Photo(reading, shelf.picture(shown), list(zip(faces, map(shelf.picture, portraits), strict=False)))


def _again(reading: Reading) -> read.Source:
    if not Path(reading.source).is_file():
        raise InputError(f"{reading.source} can't be read a second time, so it is not shown.")
    return read.Source.of(reading.source)


class Film:
    """One clip with its faces marked, and its timeline. Give it the clip's readings in order, and close it."""

    def __init__(self, first: Reading, shelf: Shelf, span: Span) -> None:
        self.source, self.timeline, self.frames, self.with_faces = first.source, Timeline(), 0, 0
        self.address = self.poster = ""
        self._shelf, self._path, self._open = shelf, shelf.new(".mp4"), ExitStack()
        self._shots = self._open.enter_context(closing(video.Clip(_again(first)).read(span)))
        self._append = self._open.enter_context(video.writing(self._path))

    def add(self, reading: Reading) -> None:
        number, seconds, rgb = next(self._shots, (None, 0.0, None))
        if number is None or rgb is None or number != reading.frame:
            raise InputError(f"{self.source} changed while it was read, so only a part of it is shown.")
        frame = Frame(number, reading.seconds or 0, rgb, [Face(face) for face in reading.faces])
        self.timeline.add(frame)
        self._append(seconds - self.timeline.start, shown := frame.annotated(CLIP_SIDE))
        if not self.frames or (frame.faces and not self.with_faces):
            self.poster = data_url(shown)
        self.frames, self.with_faces = self.frames + 1, self.with_faces + bool(frame.faces)

    def close(self) -> None:
        self._open.close()
        self.address = self._shelf.file(self._path, "video/mp4") if self.frames else ""
