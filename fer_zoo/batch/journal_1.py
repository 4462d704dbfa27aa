"""Format 1 of the unfinished folder: an SQLite list of the files that are done, whose rows are in the output itself."""

import csv
import json
import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import closing
from itertools import groupby
from pathlib import Path
from typing import Any

from fer_models.analysis import Reading, Record, Table
from fer_models.errors import InputError
from fer_models.faces.read import Source, has_several, opening
from fer_zoo.batch.work import Job, stamp

FILE = ".progress.sqlite"


def read(
    output: Path, folder: Path, form: str, table: Table, command: dict[str, Any], afresh: bool
) -> Iterator[tuple[Job, Reading]] | None:
    """The photos that are done and have not changed since, or None if another command began the folder."""
    saved = (folder / FILE).stat().st_ctime_ns
    try:
        with closing(sqlite3.connect(folder / FILE, timeout=0)) as database:
            tables = database.execute("SELECT name FROM sqlite_master WHERE name = 'run'").fetchall()
            if not tables or not (run := database.execute("SELECT command, mark FROM run").fetchone()):
                return iter(())
    except sqlite3.Error as error:
        if error.sqlite_errorname == "SQLITE_BUSY":
            raise InputError(f"Another run is writing {output}.") from error
        return iter(())
    began, mark = map(json.loads, run)
    if began != {key: command[key] for key in ("paths", "weights", "cropped")} | {"format": 1, "form": form}:
        return iter(()) if afresh else None
    if form != "parquet" and mark[0] and output.exists() and _checksum(output, mark[1]) != mark[2]:
        if not afresh:
            raise InputError(f"{output} has changed since its run was interrupted. Add --overwrite to start again.")
        return iter(())
    return _photos(_records(output, folder, form, table, mark), saved)


def retire(output: Path, folder: Path) -> None:
    """Put back the file that the output displaced, and remove what format 2 doesn't use."""
    if (folder / "previous").exists():
        (folder / "previous").replace(output.resolve())
    for path in [*folder.glob("[0-9]*.parquet"), *folder.glob(f"{FILE}-*"), folder / FILE]:
        path.unlink()


def _checksum(output: Path, size: int) -> int:
    with output.open("rb") as file:
        return zlib.crc32(file.read(size - file.seek(max(0, size - 4096))))


def _photos(records: Iterator[Record], saved: int) -> Iterator[tuple[Job, Reading]]:
    """Clips and files of several pages are read again: format 1 lacks their frames with no face, and later pages."""
    try:
        for source, group in groupby(records, lambda record: record.pop("source")):
            faces, path = list(group), Path(source)
            try:
                with opening(Source.of(path)) as image:
                    whole = not has_several(image) and path.stat().st_ctime_ns <= saved
            except InputError:
                continue
            if whole and [int(face.pop("face")) for face in faces] == list(range(1, len(faces) + 1)):
                yield Job(path, stamp=stamp(path)), Reading(source, faces)
    except (ValueError, KeyError, TypeError, FileNotFoundError):  # the rest is read again
        return


def _records(output: Path, folder: Path, form: str, table: Table, mark: list[int]) -> Iterator[Record]:
    if form == "parquet":
        import pyarrow.parquet as pq

        for part in range(mark[0]):
            yield from (_nested(row, table) for row in pq.read_table(folder / f"{part:08}.parquet").to_pylist())
    elif form != "table":  # which has lost the probabilities
        with output.open(encoding="utf-8", errors="surrogateescape", newline="") as file:
            rows = csv.DictReader(file) if form == "csv" else (json.loads(line.strip("[], \n")) for line in file)
            for _, row in zip(range(mark[0]), rows, strict=False):
                yield _nested(row, table) if form == "csv" else row


def _nested(row: Record, table: Table) -> Record:
    probabilities = {label: float(row[label]) for label in table.labels}
    rest = {key: row[key] for key in ("source", "face", "label")}
    return rest | {"probabilities": probabilities, "box": [int(row[side]) for side in "xywh"]}
