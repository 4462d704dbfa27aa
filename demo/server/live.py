"""The webcam's socket. The browser sends a frame only when the last is answered, so no queue can form.

Frames are never written to disk, and a connection's state goes with it.
"""

import asyncio
import time
from contextlib import suppress
from typing import Any

from pydantic import BaseModel, ValidationError
from starlette.routing import WebSocketRoute
from starlette.websockets import WebSocket, WebSocketDisconnect

from demo import zoo
from demo.markup import data_url, hue
from demo.server.actions import Work, failure, follow
from demo.server.visitors import CALLS, CAMERAS
from fer_models.errors import FerZooError, InputError
from fer_models.faces.read import read_image
from fer_models.render import heat_layer
from fer_models.stream import Stream

FRAME_PIXELS = 1280 * 1280
IDLE_SECONDS = 30
HEAT_MAPS = 2  # the largest faces get one


class Choices(BaseModel):
    model: str | None = None
    heat: bool = False


class Camera(Work):
    def __init__(self) -> None:
        super().__init__()
        self.choices = Choices()
        self._stream: Stream | None = None

    def choose(self, text: str) -> None:
        try:
            self.choices = Choices.model_validate_json(text)
        except ValidationError as error:
            raise InputError("The settings can't be read.") from error

    def answer(self, jpeg: bytes) -> dict[str, Any]:
        self.tell(None)
        model = self.choices.model or zoo.default()
        recognizer = zoo.recognizer(model, self.tell)
        stream = self._stream = self._stream or Stream(recognizer, finest=320)
        stream.use(recognizer)
        faces = stream.update(read_image(jpeg, FRAME_PIXELS), time.monotonic()).faces
        for face in sorted(faces, key=lambda face: -face.box[2])[: HEAT_MAPS * self.choices.heat]:
            why = recognizer.explain(face, face["smoothed_label"])
            face.update(heat=data_url(heat_layer(why.heat_map)), transform=why.transform.tolist())
        classes = [(label, hue(label, recognizer.labels)) for label in recognizer.labels]
        return {"model": model, "classes": classes, "faces": faces}


async def _converse(socket: WebSocket) -> None:
    """Text messages change the choices; binary ones are frames. While an answer is slow, a status is sent."""
    camera = Camera()
    while (message := await asyncio.wait_for(socket.receive(), IDLE_SECONDS))["type"] == "websocket.receive":
        if message.get("bytes") is None:
            camera.choose(message["text"])
            continue
        async for reply in follow(camera, CALLS.run(socket, camera.answer, message["bytes"])):
            await socket.send_json(reply)


async def _live(socket: WebSocket) -> None:
    await socket.accept()
    with suppress(WebSocketDisconnect, TimeoutError):
        try:
            async with CAMERAS.turn(socket):
                await _converse(socket)
        except FerZooError as error:
            await socket.send_json(failure(error))


ROUTES = [WebSocketRoute("/live", _live)]
