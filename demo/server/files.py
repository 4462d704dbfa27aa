"""Visitors' files. Each has a folder with an unguessable name, and is deleted the first time it is used.

Gradio's own upload route names files by their content, so that two visitors could share one, and keeps them.
"""

import hashlib
import os
import secrets
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from gradio_client.utils import strip_invalid_filename_characters
from platformdirs import user_cache_path
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import UploadFile
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.routing import Route

from demo.server.visitors import address
from fer_models.errors import InputError

PHOTO_BYTES, CLIP_BYTES = 50_000_000, 200_000_000
UNUSED_SECONDS = 600  # after which a file that nobody used is deleted
UPLOAD_PATH = "/gradio_api/upload"

_in_use: set[Path] = set()


def _root() -> Path:
    return Path(os.environ["GRADIO_TEMP_DIR"], "fer-zoo").resolve()


def start() -> None:
    """Choose the folder, which is never under FER_ZOO_HOME since that may be a lasting bucket."""
    os.environ.setdefault("GRADIO_TEMP_DIR", str(user_cache_path("fer-zoo")))
    _root().mkdir(mode=0o700, parents=True, exist_ok=True)


def sweep(older_than: float) -> None:
    for folder in _root().glob("*"):
        with suppress(OSError):  # it may go while we look
            if folder in _in_use:
                os.utime(folder)  # so that the sweep of another copy of the app passes over it too
            elif time.time() - max(path.stat().st_mtime for path in (folder, *folder.iterdir())) > older_than:
                shutil.rmtree(folder)


def store(upload: UploadFile, owner: str = "page") -> str:
    folder = _root() / f"{owner}-{secrets.token_hex(16)}"
    folder.mkdir(parents=True)
    path = folder / (strip_invalid_filename_characters(Path(upload.filename or "").name).lstrip(".") or "file")
    with path.open("wb") as out:
        shutil.copyfileobj(upload.file, out)
    return str(path)


def is_upload(path: object) -> bool:
    return isinstance(path, str) and "\0" not in path and Path(os.path.normpath(path)).parent.parent == _root()


@contextmanager
def taking(path: object, limit: int, name: str | None = None) -> Iterator[Path]:
    """An uploaded file. Its folder is deleted after the block, whose errors name the file as the visitor knows it."""
    if not is_upload(path) or not (file := Path(os.path.normpath(str(path)))).is_file():
        raise InputError("That upload is no longer here. Upload it again.")
    _in_use.add(file.parent)
    try:
        if file.stat().st_size > limit:
            raise InputError(f"{file} is over the limit of {limit // 10**6} MB.")
        yield file
    except InputError as error:
        raise InputError(str(error).replace(str(file), name or file.name)) from None
    finally:
        shutil.rmtree(file.parent, ignore_errors=True)
        _in_use.discard(file.parent)


def _store_for(visitor: str, upload: UploadFile) -> str | None:
    owner, waiting = hashlib.sha256(visitor.encode()).hexdigest()[:8], 0
    for folder in _root().glob(f"{owner}-*"):
        with suppress(OSError):  # it may go while we look
            waiting += sum(file.stat().st_size for file in folder.iterdir())
    return store(upload, owner) if waiting <= 3 * CLIP_BYTES else None


async def _upload(request: Request) -> Response:
    async with request.form(max_files=1, max_fields=4) as form:
        if not isinstance(upload := form.get("files"), UploadFile):
            return PlainTextResponse("No file was sent.", 400)
        path = await run_in_threadpool(_store_for, address(request), upload)
    return JSONResponse([path]) if path else PlainTextResponse("Too many of your uploads are waiting.", 429)


ROUTES = [Route(UPLOAD_PATH, _upload, methods=["POST"])]
