"""Photos, clips and folders as rows. The command line's tables and `Recognizer.analyse` both come from here."""

import math
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from PIL import Image

from fer_models.errors import InputError
from fer_models.faces import read
from fer_models.faces.detect import FINEST
from fer_models.faces.face import Classifier
from fer_models.faces.read import Draft, Picture, Source
from fer_models.faces.sources import find, is_stray
from fer_models.faces.span import WHOLE, Span
from fer_models.faces.threads import cores, in_order
from fer_models.stream import Frame, frames

if TYPE_CHECKING:
    from pandas import DataFrame
    from tqdm import tqdm

Record = dict[str, Any]

_BEFORE = {"source": str, "frame": int, "seconds": float, "person": int, "label": str}  # the classes' columns
_AFTER = {
    **dict.fromkeys("xywh", int),
    **dict.fromkeys(("score", "yaw", "pitch", "roll"), float),
    **{"model": str, "error": str, "face": int, "smoothed_label": str, "uncertain": int},
}


@dataclass(frozen=True)
class Reading:
    """The faces of one photo, page or frame, or else what is wrong with a file."""

    source: str
    faces: Sequence[Record] = ()
    frame: int | None = None
    seconds: float | None = None
    error: str | None = None
    progress: float = field(default=0.0, compare=False)  # through its clip, from 0 to 1

    @classmethod
    def of(cls, source: str, frame: Frame, progress: float = 0.0) -> Self:
        return cls(source, list(map(dict, frame.faces)), frame.index, round(frame.seconds, 3), progress=progress)

    def records(self) -> list[Record]:
        """An object for each face, as JSON has them."""
        when = {key: value for key, value in (("frame", self.frame), ("seconds", self.seconds)) if value is not None}
        return [{"source": self.source, "face": n, **face, **when} for n, face in enumerate(self.faces, start=1)]


@dataclass(frozen=True)
class Table:
    """The columns of one model's results, and a reading's rows under them."""

    labels: Sequence[str]
    model: str

    @classmethod
    def of(cls, recognizer: Classifier) -> Self:
        return cls(recognizer.labels, recognizer.name)

    @property
    def columns(self) -> dict[str, type]:
        classes = [_class_column(label, self.labels) for label in self.labels]
        return _BEFORE | dict.fromkeys(classes, float) | _AFTER

    def rows(self, reading: Reading) -> list[list[Any]]:
        """One for each face, or one with no label if there is none. What doesn't apply is None."""
        where, rows = [_unicode(reading.source), reading.frame, reading.seconds], []
        for number, face in enumerate(reading.faces, start=1):
            verdict = face.get("person", number), face["label"], *map(face["probabilities"].get, self.labels)
            place = *face["box"], face.get("score"), *(face.get("pose") or (None,) * 3)
            rest = (
                self.model,
                None,
                number,
                face.get("smoothed_label"),
                int(face["uncertain"]) if "uncertain" in face else None,
            )
            rows.append([*where, *verdict, *place, *rest])
        error = reading.error and _unicode(reading.error)
        return rows or [[*where, *[None] * (len(self.labels) + 10), self.model, error, None, None, None]]


def _class_column(label: str, labels: Sequence[str]) -> str:
    """A user's own class may be called `score` or `error`."""
    column = label
    while column in _BEFORE or column in _AFTER or column == "frames" or (column != label and column in labels):
        column = f"p_{column}"
    return column


def _unicode(text: str) -> str:
    """A file's name need not be valid UTF-8, and a table's text must be."""
    return text.encode(errors="backslashreplace").decode()


def readings(
    recognizer: Classifier,
    given: Picture,
    name: str,
    span: Span = WHOLE,
    cropped: bool = False,
    side_threads: bool | None = None,
) -> Iterator[Reading]:
    """Every frame or page of one file, told apart by content, and last what is wrong with it, if anything is."""
    try:
        source = given if isinstance(given, np.ndarray | Image.Image) else _source(given, name)
        if isinstance(source, Source) and _is_clip(source, cropped):
            from fer_models.faces.video import Clip  # photos need no FFmpeg

            clip = Clip(source)
            if cropped:
                raise InputError(f"{name} is a clip; --cropped takes pictures.")
            with closing(frames(recognizer, clip, span, side_threads)) as seen:
                yield from (Reading.of(name, frame, clip.progress) for frame in seen)
            return
        for page, draft in _pages(source, span, None if cropped else FINEST):
            faces = [recognizer.predict_cropped(draft.rgb)] if cropped else recognizer.predict_draft(draft)
            yield Reading(name, list(map(dict, faces)), page)
    except InputError as error:
        yield Reading(name, error=str(error))


def _source(given: Picture, name: str) -> Source:
    if isinstance(given, Path) and os.path.isdir(given) and os.access(given, os.R_OK):  # noqa: PTH112 (never raises)
        raise InputError(f"{name} holds no photos or clips.")
    return Source.of(given, name)


def _is_clip(source: Source, cropped: bool) -> bool:
    """If it is neither, its name decides which of the two readers says what is wrong."""
    try:
        with read.opening(source) as image:
            return read.is_animation(image) and not cropped
    except InputError:
        if Path(source.name).suffix.lower() in read.VIDEO_SUFFIXES:
            return True
    from fer_models.faces.video import is_video

    return is_video(source)


def _pages(source: Picture | Source, span: Span, long_side: int | None) -> Iterator[tuple[int | None, Draft]]:
    if not isinstance(source, Source):
        yield None, read.read_draft(source)
        return
    with read.opening(source) as image:
        several = read.has_several(image)
        for page in islice(read.pages(image), 0, None, span.every) if several else [None]:
            yield page, read.decode(image, source, long_side)


def progress_bar(files: int, shown: bool = True) -> "tqdm":
    """It appears after two seconds, and moves through a clip as well as between files."""
    from tqdm import tqdm

    return tqdm(
        total=files,
        bar_format="{percentage:3.0f}%|{bar}| {n:.1f}/{total} files [{elapsed}<{remaining}]",
        delay=2 if shown else math.inf,
        mininterval=0.1 if sys.stderr and sys.stderr.isatty() else 5,  # a log gets a line now and then
        miniters=0,
        smoothing=0,
    )


def analyse(
    recognizer: Classifier,
    sources: Picture | Iterable[Picture],
    start: float | None = None,
    end: float | None = None,
    every: int = 1,
) -> "DataFrame":
    """A row for each face, and one with no label for each frame or file that has none or can't be read."""
    import pandas as pd

    span, table, files = Span(start, end, every), Table.of(recognizer), list(enumerate(_files(sources)))
    types = {name: {int: "Int64", float: "float64", str: "str"}[kind] for name, kind in table.columns.items()}

    def work(file: tuple[int, tuple[Picture, str, bool]]) -> Iterator[tuple[int, Reading]]:
        place, (given, name, may_be_stray) = file
        if not (may_be_stray and is_stray(Path(name))):
            yield from ((place, reading) for reading in readings(recognizer, given, name, span))

    def rows() -> Iterator[list[Any]]:
        watched = bool(sys.stderr and sys.stderr.isatty()) or "ipykernel" in sys.modules
        threads = 1 if recognizer.threads or len(files) == 1 else cores()
        with progress_bar(len(files), watched) as bar, closing(in_order(work, files, threads, _size)) as found:
            for place, reading in found:
                bar.update(place + reading.progress - bar.n)
                yield from table.rows(reading)
            bar.update(len(files) - bar.n)

    waiting = rows()
    parts = chain([list(islice(waiting, 5000))], iter(lambda: list(islice(waiting, 5000)), []))  # lists are bulky
    return pd.concat([pd.DataFrame(part, columns=list(types)).astype(types) for part in parts], ignore_index=True)


def _size(placed: tuple[int, Reading]) -> int:
    return len(placed[1].faces)


def _files(sources: Any) -> Iterator[tuple[Picture, str, bool]]:
    """Each one, its name, and whether it was only found in a folder."""
    array = isinstance(sources, np.ndarray) and sources.ndim in (2, 3)
    one = array or isinstance(sources, str | bytes | bytearray | memoryview) or hasattr(sources, "read")
    for place, given in enumerate(sources if isinstance(sources, Iterable) and not one else [sources]):
        if isinstance(given, str | os.PathLike) and not read.is_data_uri(given):
            yield from ((path, str(path), found) for path, found in find(given))
        elif isinstance(given, str | bytes | bytearray | memoryview | np.ndarray | Image.Image):
            yield given, f"sources[{place}]", False
        elif hasattr(given, "read"):
            yield given, name if isinstance(name := getattr(given, "name", 0), str) else f"sources[{place}]", False
        else:
            raise InputError(f"sources must be photos, clips or folders, not {type(given).__name__}.")


def summarise(table: "DataFrame") -> "DataFrame":
    """A row for each person in each source: how long they were in sight, and the share of that in each class.

    A frame counts for its smoothed label and lasts until the next one; the last lasts as long as the one before.
    """
    import pandas as pd

    if not isinstance(table, pd.DataFrame) or not {*_BEFORE, "x", "smoothed_label"} <= set(table.columns):
        raise InputError("summarise takes a table from analyse or from fer-zoo predict, with all of its columns.")
    names = list(table.columns)
    classes = names[names.index("label") + 1 : names.index("x")]
    times = table[["source", "seconds"]].dropna().drop_duplicates().sort_values("seconds")
    times["lasts"] = -times.groupby("source").seconds.diff(-1)
    times["lasts"] = times.groupby("source").lasts.ffill()
    faces = table[table.person.notna()].merge(times, how="left", on=["source", "seconds"])
    faces["shown"] = faces.smoothed_label.astype(object).fillna(faces.label).astype(str)
    people, weights = ["source", "person"], faces.lasts.fillna(1)
    grouped = faces.groupby(people, sort=False)
    summary = pd.DataFrame({"frames": grouped.size(), "seconds": grouped.lasts.sum(min_count=1).round(3)})
    time = weights.groupby([faces.source, faces.person, faces.shown]).sum().unstack(fill_value=0)
    summary["label"] = time.idxmax(axis=1) if len(time) else ""
    time = time.rename(columns=lambda label: _class_column(label, list(time.columns)))
    shares = time.div(time.sum(axis=1), axis=0).reindex(columns=classes, fill_value=0.0)
    return summary.join(shares).reset_index()
