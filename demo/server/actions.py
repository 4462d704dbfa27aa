"""How the page asks the server: it posts a form to `page/NAME`, and `static/page.js` reads the answer.

The answer is lines of JSON: how the work is going, then any files in pieces, then the result or an error. Because
lines keep coming, the page can tell slow work from a dead connection. When the page hangs up, the work stops.
"""

import asyncio
import base64
import json
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from starlette.datastructures import FormData, UploadFile
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route

from demo.server import files
from demo.server.visitors import CALLS, Share
from fer_models import FerZooError
from fer_models.errors import InputError

BEAT_SECONDS = 0.3
PIECE_BYTES = 750_000


class Gone(FerZooError):
    """The server no longer holds a file that the page still has, and can send again."""


class Work:
    """What a thread is doing for a visitor, who may leave."""

    def __init__(self) -> None:
        self.progress: dict[str, Any] = {"status": "Waiting for a turn on the server"}
        self.abandoned = False

    def tell(self, status: str | None, done: float | None = None) -> None:
        """Say how the work is going, with `done` from 0 to 1. This is also where abandoned work stops."""
        if self.abandoned:
            raise InputError("Nobody is waiting for this.")
        self.progress = {"status": status, "done": done}


class Action(Work):
    """One request, as its handler sees it."""

    def __init__(self, request: Request, form: FormData, limit: int) -> None:
        super().__init__()
        self.request, self._upload, self._limit = request, form.get("file"), limit
        self.fields = {name: value for name, value in form.items() if isinstance(value, str)}

    @property
    def file_name(self) -> str:
        return getattr(self._upload, "filename", None) or "The file"

    @contextmanager
    def file(self) -> Iterator[Path]:
        """The form's `file`, in a folder of its own that is deleted after the block."""
        if not isinstance(self._upload, UploadFile):
            raise InputError("Choose a file first.")
        with files.taking(files.store(self._upload), self._limit, self.file_name) as path:
            yield path


@dataclass(frozen=True)
class Handler:
    answer: Callable[[Action], dict[str, Any]]
    limit: int
    share: Share

    def __call__(self, action: Action) -> dict[str, Any]:
        action.tell(None)
        return self.answer(action)


_handlers: dict[str, Handler] = {}


def on(name: str, answer: Callable[[Action], dict[str, Any]], limit: int = 0, share: Share = CALLS) -> None:
    """`answer` runs in a thread. Bytes among its values reach the page as Blobs. `limit` is for the form's file."""
    _handlers[name] = Handler(answer, limit, share)


def failure(error: Exception) -> dict[str, Any]:
    """What the page is told. `again` says whether the same request could succeed."""
    if isinstance(error, FerZooError):
        return {"error": str(error), "again": not isinstance(error, InputError), "gone": isinstance(error, Gone)}
    logging.getLogger(__name__).error("A request failed.", exc_info=error)
    return {"error": "Something went wrong on the server.", "again": True}


async def follow(work: Work, job: Awaitable[dict[str, Any]]) -> AsyncIterator[dict[str, Any]]:
    """The work's progress, a few times a second, and last what the job gives, or its failure."""

    async def outcome() -> dict[str, Any]:
        try:
            return await job
        except Exception as error:
            return failure(error)

    task = asyncio.create_task(outcome())
    try:
        while (await asyncio.wait([task], timeout=BEAT_SECONDS))[1]:
            yield work.progress
    finally:
        work.abandoned = not task.done()
    yield task.result()


async def _answer(handler: Handler, action: Action) -> dict[str, Any]:
    try:
        return {"result": await handler.share.run(action.request, handler, action)}
    finally:
        await action.request.close()


async def _messages(handler: Handler, action: Action) -> AsyncIterator[dict[str, Any]]:
    async for message in follow(action, _answer(handler, action)):
        result = message.get("result", {})
        for name in [name for name, value in result.items() if isinstance(value, bytes)]:
            content = result.pop(name)
            for at in range(0, len(content), PIECE_BYTES):
                piece = base64.b64encode(content[at : at + PIECE_BYTES]).decode()
                yield {"status": "Fetching the result", "done": at / len(content), "file": name, "piece": piece}
        yield message


async def _respond(request: Request) -> Response:
    if not (handler := _handlers.get(request.path_params["name"])):
        raise HTTPException(404)
    action = Action(request, await request.form(max_files=int(handler.limit > 0), max_fields=32), handler.limit)
    lines = (json.dumps(message) + "\n" async for message in _messages(handler, action))
    headers = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}  # nginx would hold the lines back
    return StreamingResponse(lines, media_type="application/x-ndjson", headers=headers)


ROUTES = [Route("/page/{name}", _respond, methods=["POST"])]
