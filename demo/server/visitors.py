"""Telling visitors apart, so that none takes more than a share."""

import asyncio
import os
from collections import Counter
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Any
from weakref import WeakValueDictionary

from starlette.concurrency import run_in_threadpool
from starlette.requests import HTTPConnection

from fer_models import FerZooError


class Busy(FerZooError):
    """The request was fine, and may succeed later."""


def on_space() -> bool:
    return bool(os.environ.get("SPACE_ID"))


def address(connection: HTTPConnection) -> str:
    """On a Space every connection comes from its proxy, which adds the visitor after whatever the visitor wrote."""
    forwarded = ",".join(connection.headers.getlist("x-forwarded-for")) if on_space() else ""
    return forwarded.rpartition(",")[2].strip() or (connection.client.host if connection.client else "")


class Share:
    """An address may have `most` jobs in hand, of which `at_once` run; `in_all` run for everyone together.

    A job waits for its address's turn before it waits for everyone's, so a long line holds up nobody else.
    """

    def __init__(self, what: str, at_once: int, most: int, in_all: int) -> None:
        self._what, self._at_once, self._most = what, at_once, most
        self._in_hand: Counter[str] = Counter()
        self._turns: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()
        self._places = asyncio.Semaphore(in_all)

    @asynccontextmanager
    async def turn(self, connection: HTTPConnection) -> AsyncIterator[None]:
        one = Counter([who := address(connection)])
        if self._in_hand[who] >= self._most:
            raise Busy(f"Your address already has {self._most} {self._what} in hand. Try again when one has ended.")
        self._in_hand += one
        try:
            async with self._turns.setdefault(who, asyncio.Semaphore(self._at_once)), self._places:
                yield
        finally:
            self._in_hand -= one

    def run[T](self, connection: HTTPConnection, job: Callable[..., T], *arguments: Any) -> "asyncio.Future[T]":
        """In a thread. Cancelling can't stop a thread, so it doesn't give the turn back either."""

        async def in_turn() -> T:
            async with self.turn(connection):
                return await run_in_threadpool(job, *arguments)

        return asyncio.shield(in_turn())


# The page, its cameras and both APIs draw on the same shares.
CALLS = Share("requests", at_once=4, most=64, in_all=24)
CLIPS = Share("clips", at_once=2, most=8, in_all=4)
POSTS = Share("requests", at_once=16, most=256, in_all=4096)  # of any kind, from before their bodies are read
CAMERAS = Share("cameras", at_once=32, most=32, in_all=1024)
