"""Result files that grow as records come, and can be cut back to a mark and continued."""

import os
import shutil
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

from demo.records import Record, TextWriter, columns, flat
from fer_models.errors import InputError
from fer_models.storage import replacing

Mark = list[int]  # empty at the start


class Sink(Protocol):
    def write(self, record: Record) -> None: ...

    def mark(self) -> Mark:
        """Put everything so far on disk, and say how to come back here."""

    def finish(self) -> None: ...

    def close(self, undo: bool) -> None:
        """Stop without finishing. With `undo`, whatever was at the output's path is there again."""


class TextSink:
    """Rows go straight into the output. A file that was there waits in `folder` until the new one is whole."""

    def __init__(self, output: Path, folder: Path, form: str, labels: Sequence[str], mark: Mark) -> None:
        self.output, self.previous = output, folder / "previous"
        rows, size, checksum = mark or (0, 0, 0)
        if rows and (not output.exists() or output.stat().st_size < size or self._checksum(size) != checksum):
            raise InputError(f"{output} has changed since its run was interrupted. Delete {folder} to start again.")
        if not mark and output.exists() and not self.previous.exists():
            output.rename(self.previous)
        self.file = output.open("a", encoding="utf-8", errors="surrogateescape", newline="")
        if self.previous.exists():
            shutil.copymode(self.previous, output)
        self.file.truncate(size if rows else 0)
        self.writer = TextWriter(form, labels, self.file, rows)

    def _checksum(self, size: int) -> int:
        with self.output.open("rb") as file:
            return zlib.crc32(file.read(size - file.seek(max(0, size - 4096))))

    def write(self, record: Record) -> None:
        self.writer.write(record)

    def mark(self) -> Mark:
        self.file.flush()
        os.fsync(self.file.fileno())
        size = self.output.stat().st_size
        return [self.writer.rows, size, self._checksum(size)]

    def finish(self) -> None:
        self.writer.finish()
        self.mark()
        self.file.close()

    def close(self, undo: bool) -> None:
        try:
            self.file.close()
        finally:
            if undo and self.previous.exists():
                self.previous.replace(self.output)
            elif undo:
                self.output.unlink(missing_ok=True)


class ParquetSink:
    """A Parquet file can't be read until it is closed, so rows go into whole parts, which are joined at the end."""

    ROWS = 20_000  # held in memory at most

    def __init__(self, output: Path, folder: Path, labels: Sequence[str], mark: Mark) -> None:
        import pyarrow as pa

        kinds = dict.fromkeys(("source", "label", "smoothed_label"), "string") | dict.fromkeys(labels, "float32")
        self.schema = pa.schema(
            [(name, (kinds | {"seconds": "float64"}).get(name, "int32")) for name in columns(labels)]
        )
        self.output, self.folder, self.parts = output, folder, mark[0] if mark else 0
        self.rows: list[Record] = []
        if not all(self._part(number).exists() for number in range(self.parts)):
            raise InputError(f"{folder} has lost some of its parts. Delete it to start again.")
        for path in sorted(folder.glob("[0-9]*.parquet"))[self.parts :]:
            path.unlink()

    def _part(self, number: int) -> Path:
        return self.folder / f"{number:08}.parquet"

    def write(self, record: Record) -> None:
        # A file name need not be valid UTF-8, and Parquet's text must be.
        self.rows.append(flat(record) | {"source": record["source"].encode(errors="backslashreplace").decode()})
        if len(self.rows) >= self.ROWS:
            self.mark()

    def mark(self) -> Mark:
        import pyarrow as pa
        import pyarrow.parquet as pq

        if self.rows:
            with replacing(self._part(self.parts)) as scratch:
                pq.write_table(pa.Table.from_pylist(self.rows, self.schema), scratch)
            self.rows, self.parts = [], self.parts + 1
        return [self.parts]

    def finish(self) -> None:
        import pyarrow.parquet as pq

        self.mark()
        with replacing(self.output) as scratch, scratch.open("wb") as file, pq.ParquetWriter(file, self.schema) as out:
            for number in range(self.parts):
                out.write_table(pq.ParquetFile(self._part(number)).read())

    def close(self, undo: bool) -> None:
        """The output is not touched before `finish`."""
