"""Visitors' files. Each has a folder with an unguessable name, and is deleted the first time it is used.

Gradio's own upload route names files by their content, so that two visitors could share one, and keeps them.
"""

import hashlib
import os
import secrets
import shutil
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from gradio_client.utils import strip_invalid_filename_characters
from platformdirs import user_cache_path
from starlette.background import BackgroundTask
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import UploadFile
from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, PlainTextResponse, Response
from starlette.routing import Route

from demo.server.visitors import address
from fer_models.errors import InputError

PHOTO_BYTES, CLIP_BYTES = 50_000_000, 200_000_000
UNUSED_SECONDS = 600  # after which a file that nobody used is deleted
UPLOAD_PATH = "/gradio_api/upload"


def _root() -> Path:
    return Path(os.environ["GRADIO_TEMP_DIR"], "fer-zoo").resolve()


def start() -> None:
    """Choose the folder, which is never under FER_ZOO_HOME since that may be a lasting bucket, and sweep it."""
    os.environ.setdefault("GRADIO_TEMP_DIR", str(user_cache_path("fer-zoo")))
    _root().mkdir(mode=0o700, parents=True, exist_ok=True)

    def keep_sweeping() -> None:
        while True:
            sweep(UNUSED_SECONDS)
            time.sleep(30)

    threading.Thread(target=keep_sweeping, daemon=True).start()


def sweep(older_than: float) -> None:
    for folder in _root().glob("*"):
        with suppress(OSError):  # it may go while we look
            if time.time() - max(path.stat().st_mtime for path in (folder, *folder.iterdir())) > older_than:
                shutil.rmtree(folder)


def new_folder(kind: str) -> Path:
    folder = _root() / f"{kind}-{secrets.token_hex(16)}"
    folder.mkdir(parents=True)
    return folder


def is_upload(path: object) -> bool:
    if not isinstance(path, str) or "\0" in path:
        return False
    folder = Path(os.path.normpath(path)).parent
    return folder.parent == _root() and folder.name.startswith("upload")


@contextmanager
def taking(path: object, limit: int) -> Iterator[Path]:
    """An uploaded file, deleted after the block. Errors raised in it name the file as the visitor knows it."""
    if not is_upload(path) or not (file := Path(os.path.normpath(str(path)))).is_file():
        raise InputError("That upload is no longer here. Upload it again.")
    try:
        if file.stat().st_size > limit:
            raise InputError(f"{file} is over the limit of {limit // 10**6} MB.")
        yield file
    except InputError as error:
        raise InputError(str(error).replace(str(file), file.name)) from None
    finally:
        shutil.rmtree(file.parent, ignore_errors=True)


def offer(content: Path) -> str:
    """The address from which a file made in a `new_folder("result")` can be fetched, once."""
    return f"result/{content.parent.name.removeprefix('result-')}"


def _store(upload: UploadFile, visitor: str) -> str | None:
    kind = f"upload{hashlib.sha256(visitor.encode()).hexdigest()[:8]}"
    waiting = 0
    for folder in _root().glob(f"{kind}-*"):
        with suppress(OSError):  # it may go while we look
            waiting += sum(file.stat().st_size for file in folder.iterdir())
    if waiting > 3 * CLIP_BYTES:
        return None
    path = new_folder(kind) / (
        strip_invalid_filename_characters(Path(upload.filename or "").name).lstrip(".") or "file"
    )
    with path.open("wb") as out:
        shutil.copyfileobj(upload.file, out)
    return str(path)


async def _upload(request: Request) -> Response:
    async with request.form(max_files=1, max_fields=4) as form:
        if not isinstance(upload := form.get("files"), UploadFile):
            return PlainTextResponse("No file was sent.", 400)
        path = await run_in_threadpool(_store, upload, address(request))
    return JSONResponse([path]) if path else PlainTextResponse("Too many of your uploads are waiting.", 429)


def _result(request: Request) -> Response:
    token = request.path_params["token"]
    claimed = _root() / f"sending-{token}"
    try:
        (_root() / f"result-{token if token.isalnum() else ''}").rename(claimed)
    except OSError:
        return PlainTextResponse("Not found.", 404)
    cleanup = BackgroundTask(shutil.rmtree, claimed, ignore_errors=True)
    return FileResponse(next(claimed.iterdir()), headers={"Cache-Control": "no-store"}, background=cleanup)


ROUTES = [Route(UPLOAD_PATH, _upload, methods=["POST"]), Route("/result/{token}", _result)]
