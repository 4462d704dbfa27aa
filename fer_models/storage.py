"""Where the package keeps files, and how it writes them."""

import os
import shutil
import uuid
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from platformdirs import user_data_path


def home() -> Path:
    """The folder for datasets, caches and submissions."""
    return Path(os.environ.get("FER_ZOO_HOME") or user_data_path("fer-zoo")).expanduser()


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that becomes `path` only if the block finishes."""
    if path.exists() and not path.is_file():  # a pipe or a device must be written to, not replaced
        yield path
        return
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{uuid.uuid4().hex}.part{path.suffix}")
    try:
        yield scratch
        with scratch.open("rb+") as file:
            os.fsync(file.fileno())
        if path.exists():
            shutil.copymode(path, scratch)
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_bytes(path: Path, content: bytes) -> None:
    """Write the whole file or, if interrupted, nothing."""
    with replacing(path) as scratch:
        scratch.write_bytes(content)


def files_under(root: Path, suffixes: Collection[str]) -> Iterator[Path]:
    """Files with one of these endings, in name order, passing over what systems and archivers hide."""
    seen = set()
    for folder, subfolders, names in os.walk(root, followlinks=True):
        if (real := os.path.realpath(folder)) in seen:  # a link back to somewhere already listed
            subfolders.clear()
            continue
        seen.add(real)
        subfolders[:] = sorted(name for name in subfolders if not name.startswith((".", "__MACOSX")))
        for name in sorted(names):
            if not name.startswith(".") and Path(name).suffix.lower() in suffixes:
                yield Path(folder, name)


def spreadsheet_text(text: str) -> str:
    """Text for a CSV cell, marked so that a spreadsheet won't run it as a formula."""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
