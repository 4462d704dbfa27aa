"""What every request must pass before Gradio sees it."""

import json
from typing import Any

from starlette.requests import Request
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from demo.server.files import CLIP_BYTES, UPLOAD_PATH, is_upload
from demo.server.visitors import Turns

MESSAGE_BYTES = 8_000_000
# The app hands out no files through Gradio, so the routes that could are shut.
_SHUT = ("file", "proxy", "stream", "deep_link", "process_recording", "run-history", "runs", "vibe")


class Guard:
    def __init__(self, app: ASGIApp) -> None:
        self.app, self.turns = app, Turns(at_once=6)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        request, path = Request(scope, receive), scope["path"].removeprefix(scope.get("root_path", ""))
        if path.removeprefix("/gradio_api").lstrip("/").startswith(_SHUT):
            return await PlainTextResponse("Not found.", 404)(scope, receive, send)
        if request.method != "POST":
            return await self.app(scope, receive, send)

        limit = CLIP_BYTES + 10_000 if path == UPLOAD_PATH else MESSAGE_BYTES
        length = request.headers.get("content-length", "0")
        if "transfer-encoding" in request.headers or not length.isdecimal():
            return await PlainTextResponse("The request must state its length.", 411)(scope, receive, send)
        if int(length) > limit:
            return await PlainTextResponse(f"Over the limit of {limit // 10**6} MB.", 413)(scope, receive, send)
        if path == UPLOAD_PATH:
            return await self.app(scope, receive, send)

        body = await request.body()
        if _names_other_files(body):
            return await PlainTextResponse("Upload the file; addresses are not fetched.", 400)(scope, receive, send)
        unread: list[Message] = [{"type": "http.request", "body": body}]

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        async with self.turns.of(request):
            await self.app(scope, replay, send)


def _names_other_files(body: bytes) -> bool:
    """Gradio downloads any address that it finds in the place of a file, whichever input that is sent to."""
    named = []

    def note(value: dict[str, Any]) -> dict[str, Any]:
        if "path" in value and "meta" in value:
            named.append(value["path"])
        return value

    try:
        json.loads(body, object_hook=note)
    except (ValueError, RecursionError):
        return False  # Gradio can't read it either
    return not all(map(is_upload, named))
