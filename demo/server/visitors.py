"""Telling visitors apart, so that none takes more than a share."""

import asyncio
import os
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from weakref import WeakValueDictionary

from fer_models.errors import InputError


def on_space() -> bool:
    return bool(os.environ.get("SPACE_ID"))


def address(connection: Any) -> str:
    """Of a request or a socket. On a Space every connection comes from its proxy, which names the visitor."""
    forwarded = connection.headers.get("x-forwarded-for", "") if on_space() else ""
    return forwarded.partition(",")[0].strip() or (connection.client.host if connection.client else "")


class Turns:
    """Lets each address have `at_once` jobs running; its others wait, without holding up anyone else."""

    def __init__(self, at_once: int) -> None:
        self._at_once = at_once
        self._turns: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()

    def of(self, connection: Any) -> asyncio.Semaphore:
        return self._turns.setdefault(address(connection), asyncio.Semaphore(self._at_once))


class Quota:
    """Lets each address have `at_once` long jobs running, and refuses more."""

    def __init__(self, at_once: int, what: str) -> None:
        self._at_once, self._what = at_once, what
        self._running: Counter[str] = Counter()
        self._lock = threading.Lock()

    @contextmanager
    def held_by(self, connection: Any) -> Iterator[None]:
        one = Counter([who := address(connection)])
        with self._lock:
            if self._running[who] >= self._at_once:
                raise InputError(f"Your address already has {self._at_once} {self._what} running. Try again later.")
            self._running += one
        try:
            yield
        finally:
            with self._lock:
                self._running -= one
