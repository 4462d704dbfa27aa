"""Gathering a run's readings, and writing the page."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from datetime import date
from importlib.metadata import version
from pathlib import Path
from typing import Any

from jinja2 import ChoiceLoader, FileSystemLoader

from demo import markup
from fer_models.analysis import Reading, Table
from fer_models.checkpoints.files import Checkpoint
from fer_models.errors import InputError
from fer_models.faces.span import Span
from fer_models.faces.yunet import YuNet
from fer_models.storage import check_output, is_hidden, terminal_text, write_bytes, writing, writing_folder
from fer_models.stream import LEAD, SMOOTHING
from fer_zoo.batch.tally import Tally, counted
from fer_zoo.batch.work import Event
from fer_zoo.batch.writers import Write, writer
from fer_zoo.report.media import FOLDER, Film, Photo, Shelf, draw_photo

PAGE, TABLE = "index.html", "faces.csv"
MARK = b'<meta name="generator" content="FER Zoo">'
PHOTOS, ROWS = 1000, 200  # that the page shows; the CSV has them all


def parts(folder: Path) -> list[Path]:
    return [folder / PAGE, folder / FOLDER]


def check_folder(folder: Path, inputs: Sequence[Path], outputs: Sequence[Path], overwrite: bool) -> None:
    """An earlier report may be replaced, and the run's other outputs may lie beside it."""
    for path in [*inputs, *outputs]:
        if any(path.resolve().is_relative_to(part.resolve()) for part in parts(folder)):
            raise InputError(f"The report would replace {path}. Choose another folder for --report.")
    if (folder / PAGE).is_file():
        with (folder / PAGE).open("rb") as file:
            if MARK in file.read(1000):
                return
    ours = {path.resolve() for path in outputs}
    if folder.is_dir() and not all(entry.resolve() in ours or is_hidden(entry) for entry in folder.iterdir()):
        check_output(folder, inputs, overwrite)


class Report:
    def __init__(self, shelf: Shelf, write: Write, table: Table, span: Span, cropped: bool) -> None:
        self._shelf, self._write, self._table, self._span, self._cropped = shelf, write, table, span, cropped
        self.films: list[Film] = []
        self.photos: list[Photo] = []
        self.photo_count, self.photo_labels = 0, Counter[str]()
        self.rows: list[list[Any]] = []
        self.row_count = 0
        self.faults: list[str] = []
        self._film: Film | None = None
        self._drawing = True  # until the file in hand can't be read again

    def add(self, event: Event) -> None:
        if not isinstance(event, Reading):
            self.close()
            return
        self._write(event)
        self.row_count += len(event.faces) or 1
        if len(self.rows) < ROWS:
            self.rows += self._table.rows(event)[: ROWS - len(self.rows)]
        if event.error:
            self.faults.append(event.error)
            return
        if event.seconds is None:
            self.photo_count += 1
            self.photo_labels.update(face["label"] for face in event.faces)
        try:
            if self._drawing:
                self._draw(event)
        except InputError as error:
            self._drawing = False
            self.faults.append(str(error))

    def _draw(self, reading: Reading) -> None:
        if reading.seconds is not None:
            self._film = self._film or Film(reading, self._shelf, self._span)
            self._film.add(reading)
        elif len(self.photos) < PHOTOS:
            self.photos.append(draw_photo(reading, self._shelf, self._cropped))

    def close(self) -> None:
        """The file in hand has ended."""
        film, self._film, self._drawing = self._film, None, True
        if film:
            film.close()
            self.films.append(film)


@contextmanager
def reporting(
    folder: Path, checkpoint: Checkpoint, table: Table, span: Span, cropped: bool, tally: Tally
) -> Iterator[Report]:
    """The report takes the place of an earlier one only if the block finishes."""
    with writing_folder(folder) as new:
        shelf = Shelf(new)
        with (
            writing(shelf.folder / TABLE) as file,
            writer("csv", table, file) as write,
            closing(Report(shelf, write, table, span, cropped)) as report,
        ):
            yield report
        values = {"report": report, "tally": tally, "table": table, "csv": shelf.file(shelf.folder / TABLE, "text/csv")}
        method = {"config": checkpoint.config, "digest": checkpoint.digest(), "version": version("fer-zoo")}
        settings = {"span": span, "cropped": cropped, "detector": None if cropped else YuNet.name, "day": date.today()}
        write_bytes(new / PAGE, _render(values | method | settings).encode(errors="backslashreplace"))


def _render(values: dict[str, Any]) -> str:
    loaders = [FileSystemLoader(Path(__file__).parent), FileSystemLoader(markup.FOLDER / "templates")]
    templates = markup.templates.overlay(loader=ChoiceLoader(loaders))
    helpers = {"static": markup.static, "counted": counted, "text": terminal_text, "Path": Path}
    return templates.get_template("report.html").render(values | helpers, SMOOTHING=SMOOTHING, LEAD=LEAD)
