"""The webcam's socket. The browser sends a frame only when the last is answered, so no queue can form.

Frames are never written to disk, and a connection's state goes with it.
"""

import asyncio
import time
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

import numpy as np
from pydantic import BaseModel, ValidationError
from starlette.concurrency import run_in_threadpool
from starlette.routing import WebSocketRoute
from starlette.websockets import WebSocket, WebSocketDisconnect

from demo import zoo
from demo.server.visitors import Quota, Turns
from fer_models import DEFAULT_MODEL, FerZooError
from fer_models.errors import InputError
from fer_models.faces.read import read_image
from fer_models.stream import Stream

FRAME_PIXELS = 1280 * 1280
IDLE_SECONDS = 30
HEAT_MAPS = 2  # the largest faces get one

_cameras, _turns = Quota(32, "cameras"), Turns(at_once=2)


class Choices(BaseModel):
    model: str = DEFAULT_MODEL
    heat: bool = False


def _answer(stream: Stream, choices: Choices, jpeg: bytes) -> dict[str, Any]:
    stream.use(zoo.recognizer(choices.model))
    faces = stream.update(read_image(jpeg, FRAME_PIXELS), time.monotonic()).faces
    for face in sorted(faces, key=lambda face: -face.box[2])[: HEAT_MAPS * choices.heat]:
        heat = stream.recognizer.explain(face, face["smoothed_label"]).heat_map
        face.update(heat=(255 * heat).astype(np.uint8).ravel().tolist(), transform=face.transform.tolist())
    return {"faces": faces}


async def _converse(socket: WebSocket) -> None:
    """Text messages change the choices; binary ones are frames."""
    stream, choices = Stream(await run_in_threadpool(zoo.recognizer, DEFAULT_MODEL), finest=320), Choices()
    turn = _turns.of(socket)
    while (message := await asyncio.wait_for(socket.receive(), IDLE_SECONDS))["type"] == "websocket.receive":
        if message.get("bytes") is None:
            try:
                choices = Choices.model_validate_json(message["text"])
            except ValidationError as error:
                raise InputError("The settings can't be read.") from error
        else:
            async with turn:
                answer = await run_in_threadpool(_answer, stream, choices, message["bytes"])
            await socket.send_json(answer)


async def _live(socket: WebSocket) -> None:
    # Browsers let any site open a socket to any other, this machine's included.
    hosts = {socket.headers.get("host"), socket.headers.get("x-forwarded-host")}
    if (origin := socket.headers.get("origin")) and urlsplit(origin).netloc not in hosts:
        return await socket.close(1008)
    await socket.accept()
    with suppress(WebSocketDisconnect, TimeoutError):
        try:
            with _cameras.held_by(socket):
                await _converse(socket)
        except FerZooError as error:
            await socket.send_json({"error": str(error)})


ROUTES = [WebSocketRoute("/live", _live)]
