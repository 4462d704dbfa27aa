"""Predictions, and what a file of them says. One that can be read in two ways is refused, with both named."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fer_models.data.files import some
from fer_models.errors import InputError
from fer_models.labels import ALL, canonical
from leaderboard.sheet import Sheet, number, read_sheet, whole_number

MAX_BYTES = 5_000_000
_LABEL_COLUMN = re.compile(r"((y|pred|predicted)[ _-]?)?(label|emotion|expression|class|pred|predicted|predictions?)")
_TRUTH = re.compile(r"true|truth|actual|\bgt\b")
_GUESS = re.compile(r"pred|guess|answer|output|argmax|top|hat")


@dataclass(frozen=True)
class Predictions:
    values: np.ndarray  # a row for each id, in the order of `labels`; one-hot where only labels were given
    are_probabilities: bool
    labels: tuple[str, ...] = ALL  # every expression, then any classes of the model's own
    made_for: tuple[str, ...] = ()  # the benchmarks that a file names as its own

    @classmethod
    def from_labels(cls, answers: Sequence[str]) -> "Predictions":
        labels = tuple(dict.fromkeys((*ALL, *answers)))
        return cls(np.eye(len(labels))[[labels.index(answer) for answer in answers]], False, labels)

    @classmethod
    def from_probabilities(cls, rows: np.ndarray, labels: Sequence[str]) -> "Predictions":
        every = tuple(dict.fromkeys((*ALL, *labels)))
        values = np.zeros((len(rows), len(every)))
        values[:, [every.index(label) for label in labels]] = rows
        return cls(values, True, every)

    def of(self, labels: Sequence[str]) -> np.ndarray:
        """These classes' columns; zeros for one that the model lacks."""
        return self.values @ np.equal.outer(self.labels, labels)

    def fingerprint(self) -> str:
        """Equal for equal answers. Empty for one answer throughout, which any pictures may get."""
        answers = self.values.argmax(1).astype(np.uint8)
        return hashlib.sha256(answers.tobytes()).hexdigest()[:32] if np.ptp(answers) else ""

    def to_csv(self, benchmark: str) -> str:
        if self.are_probabilities:
            header, cells = ",".join(self.labels), [",".join(f"{p:.9g}" for p in row) for row in self.values.tolist()]
        else:
            header, cells = "label", [self.labels[index] for index in self.values.argmax(1)]
        return f"id,{header},benchmark\n" + "".join(f"{id_},{row},{benchmark}\n" for id_, row in enumerate(cells))


def template(ids: int) -> str:
    return "id,label\n" + "".join(f"{id_},\n" for id_ in range(ids))


def parse_order(text: str) -> dict[str, str]:
    """Class numbers to labels, from `angry,disgust,…` (counting from 0) or `1=surprise,2=fear,…`."""
    words = re.findall(r"(?:(\d+)\s*[=:]\s*)?([^\s,;]+)", text)
    order = {digits or str(position): canonical(word) or word for position, (digits, word) in enumerate(words)}
    if len(set(order.values())) < len(words):
        raise InputError("The label order repeats a class or a number.")
    return order


def parse(content: bytes, ids: int, label_order: str = "") -> Predictions:
    """Read a file that must hold each id from 0 to ids − 1 exactly once."""
    if len(content) > MAX_BYTES:
        raise InputError(f"The file is over the limit of {MAX_BYTES // 10**6} MB.")
    order = parse_order(label_order)
    if unknown := [word for word in order.values() if word not in ALL]:
        raise InputError(f"The label order names '{unknown[0][:40]}', which is none of: {', '.join(ALL)}.")
    sheet = read_sheet(content, ids, lambda name: bool(_LABEL_COLUMN.fullmatch(name) or _class_in(name)))
    return replace(_answers(sheet, order), made_for=_benchmarks_named(sheet))


def _answers(sheet: Sheet, order: dict[str, str]) -> Predictions:
    header = sheet.header
    named = [index for index, name in enumerate(header) if _LABEL_COLUMN.fullmatch(name)]
    classes = {index: word for index, name in enumerate(header) if (word := _class_in(name))}
    unread = [i for i, name in enumerate(header) if i not in (*named, *classes) and name not in ("id", "benchmark")]
    readings = [f"'{header[index]}'" for index in named] or [_span(header, list(classes))]
    if len(readings := readings + _other_readings(sheet, unread)) > 1:
        raise InputError(f"Which column holds the predictions: {' or '.join(r[:90] for r in readings[:5])}? Keep one.")
    if not classes:
        return Predictions.from_labels([_label(cells[named[0]], order, f"line {line}") for line, cells in sheet.rows])

    labels = {index: _label(word, order, "the header") for index, word in classes.items()}
    predictions = _probabilities(sheet, labels, [header[index][:40] for index in unread if header[index]])
    for row, (line, cells) in zip(predictions.values, sheet.rows, strict=True) if named else ():
        if cells[named[0]]:
            stated = ALL.index(_label(cells[named[0]], order, f"line {line}"))
            if row[stated] < row.max():
                raise InputError(
                    f"Which holds the predictions: {readings[0]} or {_span(header, list(classes))}? "
                    f"On line {line} the label is not the class with the highest probability. Keep one."
                )
            row[stated] += 1e-9  # settles ties that rounding made
    return predictions


def _class_in(name: str) -> str | None:
    """The class whose probability a column is named for: happy, p_happy, P(happy), happy score, or a number."""
    words = [word for word in re.findall(r"[^\W_]+", name) if canonical(word)]
    return name if name.isdecimal() else words[0] if len(words) == 1 else None


def _span(header: list[str], columns: list[int]) -> str:
    return " to ".join(dict.fromkeys(f"'{header[index][:40]}'" for index in (columns[0], columns[-1])))


def _other_readings(sheet: Sheet, unread: list[int]) -> list[str]:
    """The columns, among those of no known name, whose cells could be answers."""
    readings, numeric = [], []
    for index in unread:
        name, cells = sheet.header[index], [cell for cell in sheet.column(index) if cell]
        if not cells or _TRUTH.search(name.replace("_", " ")) or cells == list(map(str, range(len(cells)))):
            continue
        kinds, hinted = set(cells), bool(_GUESS.search(name))
        few = len(kinds) <= len(ALL) + 2
        if np.isfinite([number(cell) for cell in kinds]).all():
            numeric.append(index)
            could_be = few and all(map(whole_number, kinds)) and (hinted or len(kinds) > 2)
        else:
            scores = re.fullmatch(r"[\[({].*(\d.*[\s,;].*){3}[\])}]", cells[0][:400])  # a list of them in one cell
            could_be = bool(scores) or (few and hinted) or 2 * sum(bool(canonical(cell)) for cell in cells) > len(cells)
        if could_be:
            readings.append(f"'{name}'" if name else f"column {index + 1}")
    return [_span(sheet.header, numeric)] if len(numeric) >= len(ALL) - 2 else readings


def _benchmarks_named(sheet: Sheet) -> tuple[str, ...]:
    named = re.findall(r"benchmark\W*[:=,;\t]\W*([\w+-]+)", "\n".join(sheet.title), re.IGNORECASE)
    if "benchmark" in sheet.header:
        named += sheet.column(sheet.header.index("benchmark"))
    return tuple(dict.fromkeys(named))


def _label(cell: str, order: dict[str, str], where: str) -> str:
    if label := canonical(cell) or order.get(whole_number(cell) or ""):
        return label
    if whole_number(cell) and not order:
        raise InputError(
            f"The class on {where} is a number, and datasets number their classes differently. "
            f"Use names, or state the label order, such as {','.join(ALL[:7])}."
        )
    raise InputError(f"'{cell[:40]}' on {where} is none of: {', '.join(order if whole_number(cell) else ALL)}.")


def _probabilities(sheet: Sheet, classes: dict[int, str], unread: list[str]) -> Predictions:
    for label in set(classes.values()):
        if len(twins := [sheet.header[index][:40] for index, own in classes.items() if own == label]) > 1:
            raise InputError(f"The columns '{twins[0]}' and '{twins[1]}' name the same class. Keep one.")
    values = np.array([[number(cells[index]) for index in classes] for _, cells in sheet.rows])
    if len(bad := np.argwhere(~(np.isfinite(values) & (values >= 0)))):
        (line, cells), column = sheet.rows[bad[0][0]], list(classes)[bad[0][1]]
        raise InputError(
            f"'{cells[column][:40]}' on line {line}, under '{sheet.header[column][:40]}', is no probability."
        )
    values /= 100 if np.median(values.sum(1)) > 50 else 1
    sums = values.sum(1)
    if len(off := np.flatnonzero(np.abs(sums - 1) > 0.045)):  # eight values, each rounded to two places
        hint = f" These columns name no class: {some(unread)}." if unread else ""
        line, span = sheet.rows[off[0]][0], _span(sheet.header, list(classes))
        raise InputError(f"On line {line}, the probabilities under {span} add up to {sums[off[0]]:.3g}, not 1.{hint}")
    return Predictions.from_probabilities(values, list(classes.values()))
