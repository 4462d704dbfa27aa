"""Predictions, and the CSV file that carries them, as programs write it and spreadsheets save it."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from fer_models.data.files import some
from fer_models.errors import InputError
from fer_models.labels import ALL, canonical

MAX_BYTES = 5_000_000
_LABEL_COLUMNS = ("label", "prediction", "emotion", "expression", "class")
_HEADER_WITHIN = 30  # lines

Rows = list[tuple[int, list[str]]]  # line number, cells


@dataclass(frozen=True)
class Predictions:
    values: np.ndarray  # (ids, 8), in the order of ALL; one-hot where only labels were given
    are_probabilities: bool

    @classmethod
    def from_labels(cls, labels: Sequence[str]) -> "Predictions":
        return cls(np.eye(len(ALL))[[ALL.index(label) for label in labels]], False)

    @classmethod
    def from_probabilities(cls, rows: np.ndarray, labels: Sequence[str]) -> "Predictions":
        values = np.zeros((len(rows), len(ALL)))
        values[:, [ALL.index(label) for label in labels]] = rows
        return cls(values, True)

    def to_csv(self) -> str:
        if not self.are_probabilities:
            return "id,label\n" + "".join(f"{id_},{ALL[k]}\n" for id_, k in enumerate(self.values.argmax(1)))
        lines = (f"{id_}," + ",".join(f"{p:.9g}" for p in row) for id_, row in enumerate(self.values))
        return "\n".join(["id," + ",".join(ALL), *lines, ""])


def template(ids: int) -> str:
    return "id,label\n" + "".join(f"{id_},\n" for id_ in range(ids))


def parse_order(text: str) -> dict[str, str]:
    """Class numbers to labels, from `angry,disgust,…` (counting from 0) or `1=surprise,2=fear,…`."""
    order = {}
    words = re.findall(r"(?:(\d+)\s*[=:]\s*)?([^\s,;]+)", text)
    for position, (number, word) in enumerate(words):
        if (label := canonical(word)) is None:
            raise InputError(f"The label order names '{word[:40]}', which is none of: {', '.join(ALL)}.")
        order[number or str(position)] = label
    if len(set(order.values())) < len(words):
        raise InputError("The label order repeats a class or a number.")
    return order


def parse(content: bytes, ids: int, label_order: str = "") -> Predictions:
    """Read a file that must hold each id from 0 to ids − 1 exactly once."""
    if len(content) > MAX_BYTES:
        raise InputError(f"The file is over the limit of {MAX_BYTES // 10**6} MB.")
    if b"\0" in content:
        raise InputError("The file is a workbook, UTF-16 or not text at all. Save it as 'CSV UTF-8'.")
    order = parse_order(label_order)
    header, rows = _table(content.decode("utf-8-sig", errors="replace").splitlines())
    rows = _in_id_order(rows, header.index("id"), ids)

    named = [index for index, name in enumerate(header) if name in _LABEL_COLUMNS]
    if len(named) > 1:
        raise InputError(f"Which column holds the predictions: {some([header[i] for i in named])}? Keep one.")
    classes = {index: _label(name, order, "the header") for index, name in enumerate(header) if _is_class(name)}
    if not classes:
        return Predictions.from_labels([_label(cells[named[0]], order, f"line {line}") for line, cells in rows])

    predictions = _probabilities(header, rows, classes)
    for row, (line, cells) in zip(predictions.values, rows, strict=True) if named else ():
        if cells[named[0]]:
            stated = ALL.index(_label(cells[named[0]], order, f"line {line}"))
            if row[stated] < row.max():
                raise InputError(f"On line {line} the label is not the class with the highest probability.")
            row[stated] += 1e-9  # settles ties that rounding made
    return predictions


def _is_class(name: str) -> bool:
    return name.isdecimal() or canonical(name) is not None


def _table(lines: list[str]) -> tuple[list[str], Rows]:
    """The header, in lower case, and the rows under it; whatever stands above the header is a title."""
    for start, line in enumerate(lines[:_HEADER_WITHIN]):
        for delimiter in ",;\t|":
            names = [cell.lower() for _, cells in _split([line], delimiter, 0) for cell in cells]
            if "id" in names and any(name in _LABEL_COLUMNS or _is_class(name) for name in names):
                header, start = names, start + 1
            elif len(names) == 2 and names[0].isdecimal() and _is_class(names[1]):
                header = ["id", "label"]
            else:
                continue
            rows = [(n, cells) for n, cells in _split(lines[start:], delimiter, start) if any(cells)]
            for number, cells in rows:
                if any(cells[len(header) :]):
                    raise InputError(f"Line {number} has more cells than the header has names.")
                cells += [""] * (len(header) - len(cells))
            return header, rows
    raise InputError("No header was found. The file needs a line 'id,label', or 'id' and a column for each class.")


def _split(lines: list[str], delimiter: str, offset: int) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    try:
        for cells in reader:
            yield offset + reader.line_num, [cell.strip() for cell in cells]
    except csv.Error as error:
        raise InputError(f"The file is not CSV: {error}.") from error


def _whole_number(cell: str) -> str | None:
    """Spreadsheets write 12.0 and 1,200. Ids are whole, so three digits after a mark are thousands."""
    match = re.fullmatch(r"(\d{1,9})(?:[.,' \xa0\u202f](\d{3}))?(?:[.,]00?)?", cell)
    return match and str(int(match[1] + (match[2] or "")))


def _in_id_order(rows: Rows, column: int, ids: int) -> Rows:
    found = [_whole_number(cells[column]) or f"'{cells[column][:20]}' on line {line}" for line, cells in rows]
    counts, wanted = Counter(found), dict.fromkeys(map(str, range(ids)))
    faults = {
        "missing": [id_ for id_ in wanted if id_ not in counts],
        "repeated": [id_ for id_, count in counts.items() if count > 1],
        "unknown": [id_ for id_ in counts if id_ not in wanted],
    }
    if problems := [f"{len(which):,} {fault}: {some(which)}" for fault, which in faults.items() if which]:
        raise InputError(f"Each id from 0 to {ids - 1} must appear exactly once. {'; '.join(problems)}.")
    by_id = dict(zip(found, rows, strict=True))
    return [by_id[id_] for id_ in wanted]


def _label(cell: str, order: dict[str, str], where: str) -> str:
    number = _whole_number(cell)
    if label := canonical(cell) or order.get(number or ""):
        return label
    if number and not order:
        raise InputError(
            f"The class on {where} is a number, and datasets number their classes differently. "
            f"Use names, or state the label order, such as {','.join(ALL[:7])}."
        )
    raise InputError(f"'{cell[:40]}' on {where} is none of: {', '.join(order if number else ALL)}.")


def _number(cell: str) -> float:
    try:
        return float(cell.removesuffix("%").replace(",", "."))
    except ValueError:
        return np.nan


def _probabilities(header: list[str], rows: Rows, classes: dict[int, str]) -> Predictions:
    if len(set(classes.values())) < len(classes):
        raise InputError("Two columns name the same class.")
    values = np.array([[_number(cells[index]) for index in classes] for _, cells in rows])
    if len(bad := np.argwhere(~(np.isfinite(values) & (values >= 0)))):
        (line, cells), column = rows[bad[0][0]], list(classes)[bad[0][1]]
        raise InputError(f"'{cells[column][:40]}' on line {line} is not a probability.")
    values /= 100 if np.median(values.sum(1)) > 50 else 1
    sums = values.sum(1)
    if len(off := np.flatnonzero(np.abs(sums - 1) > 0.045)):  # eight values, each rounded to two places
        unread = [n[:40] for i, n in enumerate(header) if n and i not in classes and n not in ("id", *_LABEL_COLUMNS)]
        hint = f" These columns name no class: {some(unread)}." if unread else ""
        raise InputError(f"The probabilities on line {rows[off[0]][0]} add up to {sums[off[0]]:.3g}, not 1.{hint}")
    return Predictions.from_probabilities(values, list(classes.values()))
