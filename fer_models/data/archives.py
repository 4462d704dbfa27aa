"""Datasets as they are downloaded, in a zip or tar file."""

import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from fer_models.errors import DataError


@contextmanager
def unpacked(path: Path) -> Iterator[Path]:
    """A temporary folder with an archive's files; any other path as it is."""
    with tempfile.TemporaryDirectory() as folder:
        try:
            if path.is_file() and zipfile.is_zipfile(path):
                with zipfile.ZipFile(path) as zipped:
                    zipped.extractall(folder)
                path = Path(folder)
            elif path.is_file() and tarfile.is_tarfile(path):
                with tarfile.open(path) as tarred:
                    tarred.extractall(folder, filter="data")
                path = Path(folder)
        except (EOFError, RuntimeError, zipfile.BadZipFile, tarfile.TarError, zlib.error) as error:
            raise DataError(f"{path} can't be unpacked: {error}") from error
        yield path
