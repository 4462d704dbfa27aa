"""The work on one file, which is the same wherever it runs."""

import os
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from fer_models import Recognizer
from fer_models.analysis import Reading, readings
from fer_models.faces.sources import find, is_stray
from fer_models.faces.span import Span


@dataclass(frozen=True)
class Job:
    path: Path
    found: bool = False  # in a folder, so it may be a stray file
    stamp: str = ""  # changes when the file does; taken before it is read


@dataclass(frozen=True)
class Done:
    """Follows a file's last reading. A stray file has none."""

    job: Job


Event = Reading | Done


def list_jobs(paths: Iterable[Path], ours: Collection[Path] = ()) -> Iterator[Job]:
    """`ours` are the run's own outputs, which may lie in a folder that it reads."""
    real = [path.resolve() for path in ours]
    names = {path.name for path in real}
    for given in paths:
        for path, found in find(given):
            written = names.intersection(path.parts[-2:]) and any(map(path.resolve().is_relative_to, real))
            if not (found and (written or (path.suffix == ".part" and path.name.startswith(".")))):
                yield Job(path, found, stamp(path))


def stamp(path: Path) -> str:
    try:
        state = os.stat(path)  # noqa: PTH116 (faster)
    except OSError:
        return ""
    return f"{state.st_size} {state.st_mtime_ns} {state.st_ctime_ns}"


def work(recognizer: Recognizer, job: Job, span: Span, cropped: bool, side_threads: bool = False) -> Iterator[Event]:
    if not (job.found and is_stray(job.path)):
        yield from readings(recognizer, job.path, str(job.path), span, cropped, side_threads)
    yield Done(job)
