"""A predictions file as a header and rows of cells, as programs write it and spreadsheets save it."""

import csv
import math
import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from fer_models.data.files import some
from fer_models.errors import InputError
from fer_models.labels import canonical

_HEADER_WITHIN = 30  # lines

Rows = list[tuple[int, list[str]]]  # line number, cells


@dataclass(frozen=True)
class Sheet:
    title: list[str]  # the lines above the header
    header: list[str]  # in lower case
    rows: Rows  # in the order of their ids

    def column(self, index: int) -> list[str]:
        return [cells[index] for _, cells in self.rows]


def read_sheet(content: bytes, ids: int, holds_answers: Callable[[str], bool]) -> Sheet:
    """The header is the first line that names `id` and a column of answers. Each id must appear exactly once."""
    if b"\0" in content:
        raise InputError("The file is a workbook, UTF-16 or not text at all. Save it as 'CSV UTF-8'.")
    lines = content.decode("utf-8-sig", errors="replace").splitlines()
    for start, line in enumerate(lines[:_HEADER_WITHIN]):
        for delimiter in ",;\t|":
            # NumPy writes a header as a comment.
            names = [cell.lower() for _, cells in _split([line.removeprefix("#")], delimiter, 0) for cell in cells]
            if "id" in names and any(map(holds_answers, names)):
                header, first = names, start + 1
            elif len(names) == 2 and whole_number(names[0]) and (whole_number(names[1]) or canonical(names[1])):
                header, first = ["id", "label"], start
            else:
                continue
            if header.count("id") > 1:
                raise InputError("Two columns are called id. Keep one.")
            rows = [(n, cells) for n, cells in _split(lines[first:], delimiter, first) if any(cells)]
            for line_number, cells in rows:
                if any(cells[len(header) :]):
                    raise InputError(f"Line {line_number} has more cells than the header has names.")
                cells += [""] * (len(header) - len(cells))
            return Sheet(lines[:start], header, _in_id_order(rows, header.index("id"), ids))
    raise InputError("No header was found. The file needs a line 'id,label', or 'id' and a column for each class.")


def _split(lines: list[str], delimiter: str, offset: int) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    try:
        for cells in reader:
            yield offset + reader.line_num, [cell.strip() for cell in cells]
    except csv.Error as error:
        raise InputError(f"The file is not CSV: {error}.") from error


def number(cell: str) -> float:
    """NaN for a cell that holds none."""
    try:
        return float(cell.removesuffix("%").replace(",", "."))
    except ValueError:
        return math.nan


def whole_number(cell: str) -> str | None:
    """12, 12.0, 12,000 and 1.2e+01 are all "12"."""
    value = number(cell)
    return str(int(value)) if 0 <= value < 1e9 and value.is_integer() and "%" not in cell else None


def _with_thousands(cell: str) -> str | None:
    return whole_number(re.sub(r"^([1-9]\d{0,2})[.,' \xa0\u202f](\d{3})(?!\d)", r"\1\2", cell))


def _in_id_order(rows: Rows, column: int, ids: int) -> Rows:
    """4.000 may be four or four thousand. At most one of those readings of a whole column holds each id once."""
    wanted, attempts = dict.fromkeys(map(str, range(ids))), []
    for reading in (whole_number, _with_thousands):
        found = [reading(cells[column]) or f"'{cells[column][:20]}' on line {line}" for line, cells in rows]
        counts = Counter(found)
        faults = {
            "missing": [id_ for id_ in wanted if id_ not in counts],
            "repeated": [id_ for id_, count in counts.items() if count > 1],
            "unknown": [id_ for id_ in counts if id_ not in wanted],
        }
        if not any(faults.values()):
            by_id = dict(zip(found, rows, strict=True))
            return [by_id[id_] for id_ in wanted]
        attempts.append(faults)
    nearest = min(attempts, key=lambda faults: sum(map(len, faults.values())))
    problems = [f"{len(which):,} {fault}: {some(which)}" for fault, which in nearest.items() if which]
    raise InputError(f"Each id from 0 to {ids - 1} must appear exactly once. {'; '.join(problems)}.")
