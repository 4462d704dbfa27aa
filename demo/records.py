"""Predictions as text, as the command line and the app hand them out."""

import csv
import json
from typing import Any, TextIO

from fer_models.analysis import Reading, Record, Table
from fer_models.storage import spreadsheet_text, terminal_text

TEXT_FORMATS = ("table", "json", "jsonl", "csv", "tsv")


class TextWriter:
    """Writes readings as they come. CSV and TSV have the table's rows; the others list only faces."""

    def __init__(self, form: str, table: Table, out: TextIO) -> None:
        self._form, self._table, self._out, self._begun = form, table, out, False
        self._cells = csv.writer(out, delimiter="\t" if form == "tsv" else ",", lineterminator="\n")
        if form in ("csv", "tsv"):
            self._cells.writerow(map(_cell, table.columns))
        elif form == "json":
            out.write("[")

    def write(self, reading: Reading) -> None:
        if self._form in ("csv", "tsv"):
            self._cells.writerows(map(_cell, row) for row in self._table.rows(reading))
            return
        for record in reading.records():
            if self._form == "table":
                head = "" if self._begun else f"face  {'expression':15}{'runner-up':15}{'box (x y w h)':21}source\n"
                self._out.write(head + terminal_text(_line(record)) + "\n")
            elif self._form == "json":
                self._out.write(",\n " * self._begun + json.dumps(record))
            else:
                self._out.write(json.dumps(record) + "\n")
            self._begun = True

    def finish(self) -> None:
        if self._form == "json":
            self._out.write("]\n")


def _cell(value: Any) -> Any:
    if isinstance(value, float):
        return f"{value:.6f}".rstrip("0").removesuffix(".")
    return spreadsheet_text(value) if isinstance(value, str) else value


def _line(record: Record) -> str:
    ranked = sorted(record["probabilities"].items(), key=lambda item: -item[1])
    top = "".join(f"{f'{label} {p:.0%}':14} " for label, p in ranked[:2])
    page = f", page {record['frame'] + 1}" if "frame" in record else ""
    when = f" at {record['seconds']:.2f} s" if "seconds" in record else page
    box = " ".join(map(str, record["box"]))
    return f"{record.get('person', record['face']):4}  {top}{box:21}{record['source']}{when}"
