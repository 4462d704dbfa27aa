"""What every request must pass before any route sees it."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from starlette.requests import ClientDisconnect, HTTPConnection, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import BaseRoute, Match
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from demo.server.files import CLIP_BYTES, PHOTO_BYTES, UPLOAD_PATH, is_upload
from demo.server.visitors import POSTS, Busy

MESSAGE_BYTES = 1_000_000
FORM_BYTES = 100_000  # around a form's file
# Of Gradio's routes, those that its page, its client and the login need. The others serve files, among other things.
_GRADIO = re.compile(
    r"/(|config|theme\.css|favicon\.ico|manifest\.json|robots\.txt|pwa_icon(/\d+)?|(assets|static|svelte)/.+"
    r"|login/(huggingface|callback)|logout"
    r"|gradio_api/(info|openapi\.json|startup-events|app_id|queue/(join|data)|cancel|reset"
    r"|(heartbeat|run|api)/[\w-]+|call(/[\w-]+){1,3}))/?"
)
_PAGE_ONLY = ("/page/", "/live")


class Guard:
    """`routes` are the app's own, which are all open."""

    def __init__(self, app: ASGIApp, routes: Sequence[BaseRoute]) -> None:
        self.app, self.routes = app, routes

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self.app(scope, receive, send)
        path = scope["path"].removeprefix(scope.get("root_path", "")) or "/"
        ours = any(route.matches(scope)[0] == Match.FULL for route in self.routes)
        if refusal := _refusal(HTTPConnection(scope), path, ours):
            return await (refusal if scope["type"] == "http" else WebSocketClose(1008))(scope, receive, send)
        if scope.get("method") != "POST":
            return await self.app(scope, receive, send)
        try:
            async with POSTS.turn(HTTPConnection(scope)):
                with suppress(ClientDisconnect):  # an upload that was cancelled
                    await (self.app if ours else self._to_gradio)(scope, receive, send)
        except Busy as error:
            await refuse(error, 429)(scope, receive, send)

    async def _to_gradio(self, scope: Scope, receive: Receive, send: Send) -> None:
        body = await Request(scope, receive).body()
        if _names_other_files(body):
            return await refuse("Upload the file; addresses are not fetched.", 400)(scope, receive, send)
        unread: list[Message] = [{"type": "http.request", "body": body}]

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        await self.app(scope, replay, send)


def refuse(reason: object, status: int) -> Response:
    return JSONResponse({"error": str(reason)}, status)


def _refusal(connection: HTTPConnection, path: str, ours: bool) -> Response | None:
    headers = connection.headers
    if not ours and not _GRADIO.fullmatch(path):
        return refuse("Not found.", 404)
    # Browsers let any site post a form or open a socket to any other, this machine's included.
    hosts, origin = {headers.get("host"), headers.get("x-forwarded-host")}, headers.get("origin")
    if path.startswith(_PAGE_ONLY) and origin and urlsplit(origin).netloc not in hosts:
        return refuse("Only the app's own page may ask this.", 403)

    length = headers.get("content-length", "0")
    if "transfer-encoding" in headers or not length.isdecimal():
        return refuse("The request must state its length.", 411)
    limit = PHOTO_BYTES if path == "/v1/predict" else MESSAGE_BYTES
    if path == UPLOAD_PATH or path.startswith("/page/"):
        limit = CLIP_BYTES + FORM_BYTES
    return refuse(f"The request is over the limit of {limit // 10**6} MB.", 413) if int(length) > limit else None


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
