"""Results in each format, written once from start to end."""

import codecs
import tempfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any, BinaryIO

from demo.records import TEXT_FORMATS, TextWriter
from fer_models.analysis import Reading, Table
from fer_models.errors import FerZooError, InputError

FORMATS = (*TEXT_FORMATS, "parquet", "xlsx")
ENDINGS = {f".{form}": form for form in FORMATS} | {".ndjson": "jsonl"} | dict.fromkeys(("", ".txt", ".log"), "table")
HELD = 5000  # rows that wait in memory to go into a Parquet file
SHEET = 2**20  # rows that Excel takes

Write = Callable[[Reading], None]


def choose_format(asked: str | None, output: Path | None) -> str:
    if not (form := asked or ENDINGS.get(output.suffix.lower() if output else "")):
        raise InputError(f"{output} names no format. End it in one of .{', .'.join(FORMATS[1:])}, or add --format.")
    if form not in TEXT_FORMATS and not output:
        raise InputError(f"The {form} format needs a file to go to: --output results.{form}")
    if form == "parquet" and not find_spec("pyarrow"):
        raise FerZooError('Parquet needs the parquet extra. In your clone of fer-zoo: pip install ".[parquet]"')
    return form


def writer(form: str, table: Table, file: BinaryIO) -> AbstractContextManager[Write]:
    if form in TEXT_FORMATS:
        return text_writer(form, table, codecs.getwriter("utf-8")(file))
    return _parquet(table, file) if form == "parquet" else _xlsx(table, file)


@contextmanager
def text_writer(form: str, table: Table, out: Any) -> Iterator[Write]:
    text = TextWriter(form, table, out)
    yield text.write
    text.finish()


@contextmanager
def _parquet(table: Table, file: BinaryIO) -> Iterator[Write]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    kinds = {int: pa.int32(), float: pa.float64(), str: pa.string()}
    schema, rows = pa.schema([(name, kinds[kind]) for name, kind in table.columns.items()]), list[list[Any]]()

    def flush() -> None:
        if rows:
            out.write_table(pa.table(list(map(list, zip(*rows, strict=True))), schema=schema))
            rows.clear()

    def write(reading: Reading) -> None:
        rows.extend(table.rows(reading))
        if len(rows) >= HELD:
            flush()

    with pq.ParquetWriter(file, schema) as out:
        yield write
        flush()


@contextmanager
def _xlsx(table: Table, file: BinaryIO) -> Iterator[Write]:
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import FileCreateError

    sheet: Any = None
    line = 0

    def next_sheet() -> Any:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, table.columns)
        sheet.freeze_panes(1, 1)
        sheet.set_column(0, 0, 32)
        return sheet

    def write(reading: Reading) -> None:
        nonlocal sheet, line
        for row in table.rows(reading):
            sheet, line = (next_sheet(), 1) if line + 1 == SHEET else (sheet, line + 1)
            for column, value in enumerate(row):
                if value is not None:  # `write` would take some text for a formula or a link
                    (sheet.write_string if isinstance(value, str) else sheet.write_number)(line, column, value)

    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        options = {"constant_memory": True, "tmpdir": scratch, "use_zip64": True, "strings_to_formulas": False}
        book = Workbook(file, options)
        sheet = next_sheet()
        yield write
        try:
            book.close()
        except FileCreateError as error:
            raise error.args[0] from None
