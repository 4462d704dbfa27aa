"""Predictions as the command line and the app hand them out: one record per face."""

import csv
import json
from collections.abc import Iterable, Sequence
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


def write_table(records: Iterable[Record], _: Sequence[str], out: TextIO) -> None:
    for count, record in enumerate(records):
        if not count:
            print(f"face  {'expression':15}{'runner-up':15}{'box (x y w h)':21}source", file=out)
        ranked = sorted(record["probabilities"].items(), key=lambda item: -item[1])
        top = "".join(f"{f'{label} {p:.0%}':15}" for label, p in ranked[:2])
        when = f" at {record['seconds']:.2f} s" if "seconds" in record else ""
        box = " ".join(map(str, record["box"]))
        print(f"{record.get('person', record['face']):4}  {top}{box:21}{record['source']}{when}", file=out)


def write_json(records: Iterable[Record], _: Sequence[str], out: TextIO) -> None:
    out.write("[")
    for count, record in enumerate(records):
        out.write(",\n " * bool(count) + json.dumps(record))
    out.write("]\n")


def write_csv(records: Iterable[Record], labels: Sequence[str], out: TextIO) -> None:
    columns = ["source", "face", "label", *labels, *"xywh", "frame", "seconds", "person", "smoothed_label"]
    writer = csv.DictWriter(out, columns, extrasaction="ignore", lineterminator="\n")
    writer.writeheader()
    for record in records:
        probabilities = {label: f"{p:.6f}" for label, p in record["probabilities"].items()}
        box = dict(zip("xywh", record["box"], strict=True))
        writer.writerow(record | probabilities | box | {"source": spreadsheet_text(record["source"])})


WRITERS = {"table": write_table, "json": write_json, "csv": write_csv}
