"""What a run has read so far, kept beside its output so that the same command can go on after a kill."""

import gzip
import hashlib
import json
import os
import shutil
import tempfile
import time
import zlib
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import lru_cache
from itertools import count, tee
from pathlib import Path
from typing import Any

from fer_models.analysis import Reading, Table
from fer_models.errors import InputError
from fer_models.storage import write_bytes, writing
from fer_zoo.batch import journal_1
from fer_zoo.batch.work import Done, Event, Job
from fer_zoo.batch.writers import writer

FORMAT = 2
SAVE_EVERY = 1.0  # seconds
HELD = 2000  # rows that wait in memory for the next save, at most
COMMAND = ".command.json"

Run = Callable[[Iterable[Job]], Generator[Event]]


def folder_for(output: Path) -> Path:
    return (real := output.resolve()).with_name(f"{real.name}.unfinished")


@contextmanager
def journal(output: Path, form: str, table: Table, command: dict[str, Any], afresh: bool) -> Iterator["Journal"]:
    """`command` is all that the rows depend on. With `afresh`, another command's unfinished work is given up."""
    from filelock import FileLock, Timeout

    folder = folder_for(output)
    name = f"fer-zoo-{hashlib.sha256(os.fsencode(folder)).hexdigest()[:32]}.lock"
    try:
        held = FileLock(Path(tempfile.gettempdir(), name), mode=0o666).acquire(timeout=0)  # a bucket holds no locks
    except Timeout:
        raise InputError(f"Another run is writing {output}.") from None
    with held:
        kept = Journal(output, form, table, command, afresh)
        try:
            yield kept
        except BaseException:
            if not kept.has_work:
                _remove(folder)
            raise
        _remove(folder)


def _remove(folder: Path) -> None:
    with suppress(OSError):  # what is left is only read again
        folder = folder.rename(folder.with_name(f".{folder.name}.{os.getpid()}"))  # all or nothing
    shutil.rmtree(folder, ignore_errors=True)


class Journal:
    """Numbered parts, each written once. A line is a file's key, a count within that file, and a reading or its end."""

    def __init__(self, output: Path, form: str, table: Table, command: dict[str, Any], afresh: bool) -> None:
        self.folder, self._table = folder_for(output), table
        self._form = "csv" if form in ("xlsx", "table") else form
        self._lines: list[bytes] = []
        self._readings: list[Reading] = []
        self._load = lru_cache(4)(self._load_part)
        self._due, self._parts, self._rows, self.has_work = time.monotonic() + SAVE_EVERY, 0, 0, False
        self._begin(output, form, command, afresh)
        self._done = self._index()
        self.resumed = self.has_work = bool(self._done)

    def _begin(self, output: Path, form: str, command: dict[str, Any], afresh: bool) -> None:
        ours, stated = json.dumps(command | {"format": FORMAT, "form": form}).encode(), self.folder / COMMAND
        other = InputError(
            f"{output} is unfinished, and was begun with other files, options or weights. To finish it, run that "
            "command again; if a release has since replaced the weights, give --model the earlier release's "
            "checkpoint folder. Or add --overwrite to start again."
        )
        if (self.folder / journal_1.FILE).exists():
            if not stated.exists():
                if (done := journal_1.read(output, self.folder, form, self._table, command, afresh)) is None:
                    raise other
                for job, reading in done:
                    self._note(job, 0, reading)
                    self._note(job, 1, None)
                    if self._rows >= HELD:
                        self._save(visible=False)
                self._save(visible=False)
                write_bytes(stated, ours)
            journal_1.retire(output, self.folder)
        if self.folder.exists() and not stated.exists() and any(e.suffix != ".part" for e in self.folder.iterdir()):
            raise InputError(f"{self.folder} is in the way. Move it, or choose another --output.")
        if stated.exists() and stated.read_bytes() != ours:
            if self._index() and not afresh:
                raise other
            _remove(self.folder)
        for left in self.folder.glob(".*.part"):
            left.unlink()
        if not stated.exists():
            write_bytes(stated, ours)

    def _part(self, number: int) -> Path:
        return self.folder / f".{number:08}.jsonl.gz"

    def _load_part(self, number: int) -> list[bytes]:
        try:
            return gzip.decompress(self._part(number).read_bytes()).splitlines()
        except (FileNotFoundError, gzip.BadGzipFile, EOFError, zlib.error):  # its files are read again
            return []

    def _index(self) -> dict[bytes, tuple[int, int]]:
        """For each file that is done, the part and the line where its readings start."""
        self._parts = max((int(part.name[1:9]) + 1 for part in self.folder.glob(".*.jsonl.gz")), default=0)
        done, start, expected = {}, (0, 0), None
        for part in range(self._parts):
            lines = self._load_part(part)
            expected = expected if lines else None
            for place, line in enumerate(lines):
                key, number, reading = line.split(b"\t")
                if number == b"0":
                    start, expected = (part, place), (key, 0)
                expected = (key, int(number) + 1) if expected == (key, int(number)) else None
                if expected and not reading:
                    done[key] = start
        return done

    def _replay(self, job: Job) -> Iterator[Event]:
        first, place = self._done[_key(job)]
        for part in range(first, self._parts):
            lines = self._load(part)
            for line in map(lines.__getitem__, range(place if part == first else 0, len(lines))):
                if not (reading := line.rpartition(b"\t")[2]):
                    yield Done(job)
                    return
                yield Reading(**json.loads(reading))
        raise InputError(f"{self.folder} changed while it was read. Run the command again.")

    def is_done(self, job: Job) -> bool:
        return self.resumed and _key(job) in self._done

    def events(self, jobs: Iterable[Job], run: Run) -> Generator[Event]:
        """What `run(jobs)` would give, though it is run only on the files that are not done or have changed."""
        jobs, waiting = tee(jobs)
        with closing(run(job for job in waiting if not self.is_done(job))) as fresh:
            for job in jobs:
                yield from self._replay(job) if self.is_done(job) else self._record(job, fresh)

    def _record(self, job: Job, events: Iterator[Event]) -> Iterator[Event]:
        useful = False  # a file that gave nothing but an error is tried again
        for number, event in zip(count(), events, strict=False):
            reading = None if isinstance(event, Done) else event
            if useful := useful or bool(reading and not reading.error):
                self._note(job, number, reading)
            # In a clip, whose readings are of no use until it ends, saving only frees memory.
            if self._rows >= HELD or (not reading and time.monotonic() >= self._due):
                self._save()
            yield event
            if not reading:
                return

    def _note(self, job: Job, number: int, reading: Reading | None) -> None:
        self._lines.append(b"%s\t%d\t%s" % (_key(job), number, json.dumps(vars(reading)).encode() if reading else b""))
        if reading:
            self._readings.append(reading)
            self._rows += len(reading.faces) or 1

    def _save(self, visible: bool = True) -> None:
        if self._lines:
            write_bytes(self._part(self._parts), gzip.compress(b"\n".join(self._lines), 1))
            self.has_work = self.has_work or any(line.endswith(b"\t") for line in self._lines)
            if visible:  # for whoever wants the rows so far
                with (
                    writing(self.folder / f"{self._parts:08}.{self._form}") as file,
                    writer(self._form, self._table, file) as write,
                ):
                    for reading in self._readings:
                        write(reading)
            self._lines, self._readings, self._rows, self._parts = [], [], 0, self._parts + 1
        self._due = time.monotonic() + SAVE_EVERY


def _key(job: Job) -> bytes:
    return hashlib.blake2b(os.fsencode(f"{job.path}\0{job.stamp}"), digest_size=12).hexdigest().encode()
