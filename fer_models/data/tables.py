"""Reading the CSV files that datasets come in."""

import csv
import lzma
import zipfile
from pathlib import Path

import pandas as pd

from fer_models.errors import DataError


def read_table(path: Path, columns: list[str]) -> pd.DataFrame:
    """The named columns, whatever their letter case; compression follows the file's ending."""
    try:
        table = pd.read_csv(path, sep=None, engine="python", encoding="utf-8-sig")
    except (OSError, EOFError, ValueError, csv.Error, lzma.LZMAError, zipfile.BadZipFile) as error:
        raise DataError(f"{path} can't be read as a CSV file: {error}") from error
    table = table.rename(columns=lambda name: name.strip().lower())
    if missing := [name for name in columns if name not in table]:
        raise DataError(f"{path} lacks the columns {', '.join(missing)}.")
    return table[columns].dropna(how="all")
