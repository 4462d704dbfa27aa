"""Submissions on disk: one file each, of two JSON lines. Listing reads only the first, the result;
the second is the uploaded file, kept so that it can be scored again.
"""

import base64
import hashlib
import logging
import os
import secrets
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from filelock import FileLock
from platformdirs import user_cache_path

from fer_models.errors import FerZooError, InputError
from fer_models.storage import home, write_bytes
from leaderboard.results import Record, Result

log = logging.getLogger(__name__)


class Submission(Record):
    format: Literal[1, 2] = 2
    received: float
    withdrawn: bool = False
    result: Result
    fingerprint: str = ""  # of its answers; format 1 has none


class Upload(Record):
    content: str  # zlib, then base64
    label_order: str

    @classmethod
    def pack(cls, content: bytes, label_order: str) -> "Upload":
        return cls(content=base64.b64encode(zlib.compress(content)).decode(), label_order=label_order)

    def unpack(self) -> bytes:
        return zlib.decompress(base64.b64decode(self.content))


class Store:
    """Any number of threads, and of one account's processes, may use one folder.

    It may be a mounted bucket, where a file can't be opened again to write. So each is written whole and then renamed,
    and the lock is on the machine's own disk.
    """

    def __init__(self, folder: Path | None = None) -> None:
        self.folder = folder or home() / "submissions"
        self._known: dict[tuple[str, int, int], Submission | None] = {}

    def submissions(self) -> list[Submission]:
        """Every readable submission, oldest first. A damaged file is reported once and left where it is."""
        known = {}
        try:
            for file in os.scandir(self.folder):
                if file.name.endswith(".jsonl") and not file.name.startswith("."):
                    key, earlier = _version(file), self._known
                    known[key] = earlier[key] if key in earlier else _first_line(Path(file.path))
        except (FileNotFoundError, NotADirectoryError):
            pass
        self._known = known
        return sorted(filter(None, known.values()), key=lambda submission: submission.received)

    def standing(self) -> list[Result]:
        """The results of the submissions that have not been withdrawn."""
        return [submission.result for submission in self.submissions() if not submission.withdrawn]

    def upload(self, id_: str) -> Upload:
        return Upload.model_validate_json(self._path(id_).read_bytes().partition(b"\n")[2])

    @contextmanager
    def changing(self) -> Iterator[None]:
        """Hold this around a write and the checks that it rests on."""
        try:
            name = hashlib.sha256(bytes(self.folder.resolve())).hexdigest()[:2]  # few names, so that none piles up
            with FileLock(user_cache_path("fer-zoo", ensure_exists=True) / f"store-{name}.lock", timeout=60):
                yield
        except OSError as error:
            raise FerZooError(
                f"Nothing was stored: {error.strerror or 'the store is busy'}. Try again later."
            ) from error

    def add(self, result: Result, upload: Upload, fingerprint: str = "") -> Result:
        result = result.model_copy(update={"id": secrets.token_hex(6)})
        submission = Submission(received=time.time(), result=result, fingerprint=fingerprint)
        self._write(submission, upload.model_dump_json().encode() + b"\n")
        return submission.result

    def amend(self, id_: str, **changes: object) -> Submission:
        """Change a submission's first line, keeping its upload."""
        with self.changing():
            if not (id_.isalnum() and (current := _first_line(self._path(id_)))):
                raise InputError(f"There is no submission with the id '{id_[:40]}'.")
            amended = current.model_copy(update=changes | {"format": 2})
            self._write(amended, self._path(id_).read_bytes().partition(b"\n")[2])
        return amended

    def _path(self, id_: str) -> Path:
        return self.folder / f"{id_}.jsonl"

    def _write(self, submission: Submission, second_line: bytes) -> None:
        write_bytes(self._path(submission.result.id), submission.model_dump_json().encode() + b"\n" + second_line)


def _version(file: os.DirEntry[str]) -> tuple[str, int, int]:
    try:
        return file.name, file.stat().st_mtime_ns, file.stat().st_size
    except OSError:  # removed meanwhile, or a broken link
        return file.name, 0, 0


def _first_line(path: Path) -> Submission | None:
    try:
        with path.open("rb") as file:
            submission = Submission.model_validate_json(file.readline())
    except (OSError, ValueError) as error:
        log.warning("Passing over %s: %s", path, str(error).partition("\n")[0])
        return None
    return submission if submission.result.id == path.stem else None  # not so for a stray copy
