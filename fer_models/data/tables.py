"""Reading the CSV files that datasets come in."""

import lzma
import zipfile
from pathlib import Path
from typing import TYPE_CHECKING

from fer_models.errors import DataError

if TYPE_CHECKING:
    import pandas as pd


def read_table(path: Path, columns: list[str]) -> "pd.DataFrame":
    """The named columns, whatever their letter case; compression follows the file's ending."""
    import pandas as pd  # slow to import, and stored datasets don't need it

    try:
        # Sniffing would take the spaces between FER2013's grey levels for the separator.
        separator = max(",;\t", key=lambda mark: pd.read_csv(path, sep=mark, nrows=0).shape[1])
        table = pd.read_csv(path, sep=separator, skipinitialspace=True)
    except (OSError, EOFError, ValueError, lzma.LZMAError, zipfile.BadZipFile) as error:
        raise DataError(f"{path} can't be read as a CSV file: {error}") from error
    table = table.rename(columns=lambda name: name.strip().lower())
    if missing := [name for name in columns if name not in table]:
        raise DataError(f"{path} lacks the columns {', '.join(missing)}.")
    return table[columns].dropna(how="all")
