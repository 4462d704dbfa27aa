"""Where the package keeps files, and the one rule for writing them.

An output replaces no input, picture or stored data unless told to (`check_output`). A kill or a full disk leaves
the whole old file or folder, or the whole new one (`writing`, `writing_folder`).
"""

import ctypes
import os
import re
import shutil
import sys
import uuid
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from platformdirs import user_data_path

from fer_models.errors import InputError
from fer_models.faces.read import IMAGE_SUFFIXES, MEDIA_SUFFIXES, is_picture

STORED = ("datasets", "keys", "submissions", "detector")  # the folders of `home()`
_BINARY_RESULTS = (".parquet", ".xlsx", ".onnx")
_CONTROLS = re.compile("[\0-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def home() -> Path:
    """The folder for datasets, caches and submissions."""
    return Path(os.environ.get("FER_ZOO_HOME") or user_data_path("fer-zoo")).expanduser()


def check_output(path: Path, inputs: Iterable[str | Path] = (), overwrite: bool = False) -> None:
    """Raise unless `path` is free, an empty folder, or an earlier result that is none of `inputs`."""
    if not overwrite and (what := _worth_keeping(path, inputs)):
        raise InputError(f"{path} is {what}. Choose another output, or add --overwrite to replace it.")


def _worth_keeping(path: Path, inputs: Iterable[str | Path]) -> str | None:
    if path.is_dir():
        return "a folder that is not empty" if any(path.iterdir()) else None
    if not path.is_file() or not path.stat().st_size:
        return None
    if any(Path(given).exists() and path.samefile(given) for given in inputs):
        return "one of the inputs"
    real = path.resolve()
    if any(real.is_relative_to((home() / name).resolve()) for name in STORED):
        return "stored data"
    if real.name in ("config.json", "graph.onnx") and real.with_name("model.safetensors").exists():
        return "part of a checkpoint"
    if real.suffix.lower() in MEDIA_SUFFIXES or is_picture(path):
        return "a picture or a clip"
    with path.open("rb") as file:
        head = file.read(4096)
    # Clips, raw photos, weights and archives are too many to list, so this lists what may be replaced.
    if head.startswith(b"PAR1") or b"\0" not in head or real.suffix.lower() in _BINARY_RESULTS:
        return None
    return "not an earlier result, and may be a picture, a clip or data"


def is_stream(path: Path) -> bool:
    """A pipe or a device, or a file that the shell holds open: it must be written to, not replaced."""
    return str(path).startswith(("/dev/std", "/dev/fd/", "/proc/")) or (
        path.exists() and not (path.is_file() or path.is_dir())
    )


@contextmanager
def _scratch(path: Path, folder: Path) -> Iterator[Path]:
    """A free name in `folder`, cleared afterwards. A fault in writing there is reported under `path`."""
    folder.mkdir(parents=True, exist_ok=True)
    scratch = folder / f".{uuid.uuid4().hex}.part"
    try:
        yield scratch
    except OSError as error:
        if error.errno and str(error.filename or scratch).startswith(str(scratch)):
            raise OSError(error.errno, error.strerror, str(path)) from error
        raise
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
        with suppress(OSError):
            scratch.unlink()


@contextmanager
def writing(path: Path, meanwhile: Path | None = None) -> Iterator[BinaryIO]:
    """Yield a file that becomes `path` only if the block finishes. It is opened once, as mounted buckets require.

    Until then it is hidden beside `path`, or in the folder `meanwhile`.
    """
    if is_stream(path):
        with path.open("ab") as file:
            yield file
        return
    real = path.resolve()
    with _scratch(path, meanwhile or real.parent) as scratch:
        with scratch.open("xb") as file:
            with suppress(OSError):  # there is no old file, or the file system has no modes
                shutil.copymode(real, scratch)
            yield file
            file.flush()
            os.fsync(file.fileno())
        scratch.replace(real)


def write_bytes(path: Path, content: bytes) -> None:
    """Write the whole file or, if interrupted, nothing."""
    with writing(path) as file:
        file.write(content)


@contextmanager
def writing_folder(path: Path, drop: Collection[str] = ()) -> Iterator[Path]:
    """Yield an empty folder whose entries all take their places in `path` at once, if the block finishes.

    Whatever else `path` holds is kept, unless its name matches a pattern in `drop`.
    """
    real = path.resolve()
    if real.exists() and not real.is_dir():
        raise InputError(f"{path} is a file, not a folder.")
    pinned = real.exists() and (os.path.ismount(real) or real.samefile("."))  # it can't be swapped for another
    with _scratch(path, real if pinned else real.parent) as scratch:
        new, aside = scratch / "new", scratch / "old"
        new.mkdir(parents=True)
        yield new
        if not real.exists():
            new.rename(real)
            return
        written = {entry.name for entry in new.iterdir()}
        leaving = {old.name for old in real.iterdir() if old.name in written or any(map(old.match, drop))}
        if pinned:
            aside.mkdir()
            for name in leaving:
                if name not in written or (real / name).is_dir():
                    (real / name).rename(aside / name)
            for name in written:
                (new / name).replace(real / name)
            return
        shutil.copytree(real, new, True, lambda at, _: leaving if at == str(real) else (), _link, dirs_exist_ok=True)
        if not _exchange(new, real):
            real.rename(aside)
            try:
                new.rename(real)
            except BaseException:
                aside.rename(real)
                raise


def _link(source: str, target: str) -> None:
    try:
        os.link(source, target)
    except OSError:  # FAT and buckets have no links
        shutil.copy2(source, target)


def _exchange(one: Path, other: Path) -> bool:
    """Swap two folders in one step, where the system can. Python's library has no call for it."""
    if sys.platform == "win32":
        return False
    system, here, swap = ctypes.CDLL(None), -100, 2
    if hasattr(system, "renameat2"):
        return system.renameat2(here, bytes(one), here, bytes(other), swap) == 0
    return hasattr(system, "renamex_np") and system.renamex_np(bytes(one), bytes(other), swap) == 0


def is_hidden(path: Path) -> bool:
    """By the system, an archiver, or a run of ours that is not finished."""
    return path.name.startswith((".", "__MACOSX")) or path.name.endswith(".unfinished")


def entries_under(root: Path) -> Iterator[Path]:
    """Every file in name order, and each folder that is not entered because it is hidden or can't be listed."""
    seen, faults = set(), list[OSError]()
    for folder, subfolders, names in os.walk(root, onerror=faults.append, followlinks=True):
        if (real := os.path.realpath(folder)) in seen:  # a link back to somewhere already listed
            subfolders.clear()
            continue
        seen.add(real)
        hidden = [name for name in subfolders if is_hidden(Path(name))]
        subfolders[:] = sorted(set(subfolders) - set(hidden))
        yield from (Path(folder, name) for name in sorted(names + hidden))
    yield from (Path(fault.filename) for fault in faults)


def files_under(root: Path, suffixes: Collection[str] | None = None) -> Iterator[Path]:
    """Every file that is not hidden, or those with these endings, in name order."""
    for path in entries_under(root):
        if not is_hidden(path) and (suffixes is None or path.suffix.lower() in suffixes):
            yield path


def pictures_under(root: Path) -> Iterator[Path]:
    """Files that are pictures by their content, and those named like one, so that a damaged one is not missed."""
    return (path for path in files_under(root) if path.suffix.lower() in IMAGE_SUFFIXES or is_picture(path))


def terminal_text(text: str) -> str:
    """Text on one line that can't steer a terminal: control codes, and bytes that are not UTF-8, become escapes."""
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text)


def spreadsheet_text(text: str) -> str:
    """Text for a CSV cell, which stays in its row and which a spreadsheet won't run as a formula."""
    text = terminal_text(text)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
