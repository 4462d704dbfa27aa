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
from fer_models import Face
from fer_models.errors import FerZooError, InputError
from fer_models.faces.read import read_image
from fer_models.render import heat_layer
from fer_models.stream import Stream

FRAME_PIXELS = 1280 * 1280
IDLE_SECONDS = 30
HEAT_MAPS = 2  # the largest faces get one
HEAT_SHARE = 1 / 3  # of a camera's time, at most


class Choices(BaseModel):
    model: str | None = None
    heat: bool = False


class Camera(Work):
    def __init__(self) -> None:
        super().__init__()
        self.choices = Choices()
        self._stream: Stream | None = None
        self._maps: dict[tuple[str, int, str], str] = {}  # by model, person and class; the oldest first
        self._next_map = 0.0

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
        self._add_heat(model, sorted(faces, key=lambda face: -face.box[2])[: HEAT_MAPS * self.choices.heat])
        classes = [(label, hue(label, recognizer.labels)) for label in recognizer.labels]
        return {"model": model, "classes": classes, "faces": faces}

    def _add_heat(self, model: str, faces: list[Face]) -> None:
        """A map costs many frames' work. So they are renewed in turn, and each moves with its face meanwhile."""
        wanted = {(model, face["person"], face["smoothed_label"]): face for face in faces}
        self._maps = {key: picture for key, picture in self._maps.items() if key in wanted}
        if wanted and (started := time.monotonic()) >= self._next_map:
            key = next(iter(wanted.keys() - self._maps.keys() or self._maps))
            self._maps.pop(key, None)
            self._maps[key] = data_url(heat_layer(zoo.recognizer(model).explain(wanted[key], key[2]).heat_map))
            self._next_map = started + (time.monotonic() - started) / HEAT_SHARE
        for key, picture in self._maps.items():
            wanted[key].update(heat=picture, transform=wanted[key].transform.tolist())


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
