"""Writing to a file so that a killed run can go on: which inputs are done, and where the output then ended."""

import json
import os
import shutil
import sqlite3
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

from demo.records import Record
from fer_models.errors import InputError
from fer_zoo.batch.sinks import ParquetSink, Sink, TextSink
from fer_zoo.batch.work import Done, Job

FORMAT = 1
SAVE_EVERY = 1.0  # seconds
_TABLES = """
    PRAGMA locking_mode = EXCLUSIVE;
    BEGIN EXCLUSIVE;
    CREATE TABLE IF NOT EXISTS run (command TEXT, mark TEXT);
    CREATE TABLE IF NOT EXISTS done (argument INTEGER, path BLOB, error BLOB, PRIMARY KEY (argument, path));
    COMMIT;
"""


class Journal:
    """Kept in the folder `OUTPUT.unfinished` until the output is whole. `command` is all that the rows depend on."""

    def __init__(self, output: Path, form: str, labels: Sequence[str], command: dict[str, Any]) -> None:
        output = output.resolve()
        self.folder = output.with_name(f"{output.name}.unfinished")
        self._file = self.folder / ".progress.sqlite"
        if self.folder.exists() and any(self.folder.iterdir()) and not self._file.exists():
            raise InputError(f"{self.folder} is in the way. Move it, or choose another --output.")
        self.folder.mkdir(parents=True, exist_ok=True)
        self._command = json.dumps(command | {"format": FORMAT, "form": form})
        self._database = sqlite3.connect(self._file, timeout=0)
        try:
            mark = self._resume(output)
            self._sink: Sink = (
                ParquetSink(output, self.folder, labels, mark)
                if form == "parquet"
                else TextSink(output, self.folder, form, labels, mark)
            )
        except BaseException:
            self._database.close()
            raise
        self.resumed = self._saved = self._useful = bool(mark)
        self._due = time.monotonic() + SAVE_EVERY

    def _resume(self, output: Path) -> list[int]:
        try:
            command, mark = self._database.executescript(_TABLES).execute("SELECT * FROM run").fetchone() or ("", "[]")
        except sqlite3.Error as error:
            if error.sqlite_errorname == "SQLITE_BUSY":
                raise InputError(f"Another run is writing {output}.") from error
            raise InputError(f"{self.folder} is damaged ({error}). Delete it to start again.") from error
        if command not in ("", self._command):
            raise InputError(
                f"{output} is unfinished, and was begun with other files or options. "
                f"Run that command again to finish it, or delete {self.folder} to start again."
            )
        return json.loads(mark)

    def outcome(self, job: Job) -> str | None:
        """None if the file is still to do; else its error, which is empty if it had none."""
        query = "SELECT error FROM done WHERE argument = ? AND path = ?"
        row = self._database.execute(query, (job.argument, os.fsencode(job.path))).fetchone() if self.resumed else None
        return row and os.fsdecode(row[0])

    def write(self, record: Record) -> None:
        self._sink.write(record)

    def done(self, event: Done) -> None:
        if event.faces or not event.error:  # a file that gave nothing but an error is tried again
            self._useful = True
            row = event.job.argument, os.fsencode(event.job.path), os.fsencode(event.error)
            self._database.execute("INSERT INTO done VALUES (?, ?, ?)", row)
        if self._useful and time.monotonic() >= self._due:
            mark = json.dumps(self._sink.mark())  # the rows reach the disk before the note that they have
            self._database.execute("REPLACE INTO run (rowid, command, mark) VALUES (1, ?, ?)", (self._command, mark))
            self._database.commit()
            self._saved, self._due = True, time.monotonic() + SAVE_EVERY

    def __enter__(self) -> Self:
        return self

    def __exit__(self, fault: type[BaseException] | None, *_: object) -> None:
        """A run in which no input could be read leaves the output as it was."""
        try:
            if fault or not self._useful:
                self._sink.close(undo=not self._saved)
            else:
                self._sink.finish()
        finally:
            self._database.close()
        if not (fault and self._saved):
            gone = self.folder.rename(self.folder.with_name(f".{self.folder.name}.{os.getpid()}"))  # all or nothing
            shutil.rmtree(gone)
