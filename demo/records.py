"""Predictions as the command line and the app hand them out: one record per face."""

import csv
import io
import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TextIO

from fer_models import Face
from fer_models.storage import spreadsheet_text

if TYPE_CHECKING:
    from fer_models.stream import Frame

Record = dict[str, Any]


def photo_records(source: str, faces: Iterable[Face]) -> list[Record]:
    return [{"source": source, "face": number, **face} for number, face in enumerate(faces, start=1)]


def clip_records(source: str, frame: "Frame") -> list[Record]:
    when = {"frame": frame.index, "seconds": round(frame.seconds, 3)}
    return [record | when for record in photo_records(source, frame.faces)]


def columns(labels: Sequence[str]) -> list[str]:
    return ["source", "face", "label", *labels, *"xywh", "frame", "seconds", "person", "smoothed_label"]


def flat(record: Record) -> Record:
    """With a key for each class and each side of the box, as tables have them."""
    return record | record["probabilities"] | dict(zip("xywh", record["box"], strict=True))


def _table_line(record: Record, _: Sequence[str]) -> str:
    ranked = sorted(record["probabilities"].items(), key=lambda item: -item[1])
    top = "".join(f"{f'{label} {p:.0%}':15}" for label, p in ranked[:2])
    when = f" at {record['seconds']:.2f} s" if "seconds" in record else ""
    box = " ".join(map(str, record["box"]))
    return f"{record.get('person', record['face']):4}  {top}{box:21}{record['source']}{when}\n"


def _csv_line(record: Record, labels: Sequence[str]) -> str:
    row = flat(record) | {label: f"{p:.6f}" for label, p in record["probabilities"].items()}
    row["source"], line = spreadsheet_text(record["source"]), io.StringIO()
    csv.writer(line, lineterminator="\n").writerow(map(row.get, columns(labels)))
    return line.getvalue()


@dataclass(frozen=True)
class TextFormat:
    line: Callable[[Record, Sequence[str]], str]
    head: str = ""  # may name {columns}
    before_first: str = ""
    before_others: str = ""
    tail: str = ""


TEXT_FORMATS = {
    "table": TextFormat(
        _table_line, before_first=f"face  {'expression':15}{'runner-up':15}{'box (x y w h)':21}source\n"
    ),
    "json": TextFormat(lambda record, _: json.dumps(record), head="[", before_others=",\n ", tail="]\n"),
    "jsonl": TextFormat(lambda record, _: json.dumps(record) + "\n"),
    "csv": TextFormat(_csv_line, head="{columns}\n"),
}


class TextWriter:
    """Writes records one at a time. With `rows`, it carries on after that many that `out` already holds."""

    def __init__(self, form: str, labels: Sequence[str], out: TextIO, rows: int = 0) -> None:
        self.form, self.labels, self.out, self.rows = TEXT_FORMATS[form], labels, out, rows
        if not rows:
            out.write(self.form.head.format(columns=",".join(columns(labels))))

    def write(self, record: Record) -> None:
        before = self.form.before_others if self.rows else self.form.before_first
        self.out.write(before + self.form.line(record, self.labels))
        self.rows += 1

    def finish(self) -> None:
        self.out.write(self.form.tail)
