"""The work on one file, which is the same wherever it runs."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from demo.records import Record, clip_records, photo_records
from fer_models import Recognizer
from fer_models.errors import InputError
from fer_models.faces.read import IMAGE_SUFFIXES, VIDEO_SUFFIXES
from fer_models.storage import files_under

MEDIA = IMAGE_SUFFIXES | VIDEO_SUFFIXES


@dataclass(frozen=True)
class Job:
    argument: int  # which of the given paths led here; two may lead to one file
    path: Path


@dataclass(frozen=True)
class Done:
    """Follows a file's last record."""

    job: Job
    faces: int
    error: str = ""


Event = Record | Done


def list_jobs(paths: Iterable[Path]) -> Iterator[Job]:
    for argument, given in enumerate(paths):
        path = None
        for path in files_under(given, MEDIA) if given.is_dir() else ():
            yield Job(argument, path)
        if path is None:
            yield Job(argument, given)


def work(recognizer: Recognizer, job: Job, cropped: bool) -> Iterator[Event]:
    faces, error = 0, ""
    try:
        for record in _records(recognizer, job.path, cropped):
            faces += 1
            yield record
    except InputError as fault:
        error = str(fault)
    yield Done(job, faces, error)


def _records(recognizer: Recognizer, path: Path, cropped: bool) -> Iterator[Record]:
    if path.is_dir():
        raise InputError(f"{path} holds no photos or clips.")
    if path.suffix.lower() not in VIDEO_SUFFIXES:
        yield from photo_records(str(path), [recognizer.predict_cropped(path)] if cropped else recognizer.predict(path))
    elif cropped:
        raise InputError(f"{path} is a clip; --cropped takes pictures.")
    else:
        for frame in recognizer.predict_video(path):
            yield from clip_records(str(path), frame)
