"""Keeping the server's memory flat, however many visitors come."""

import ctypes
import gc
import itertools
import platform
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from weakref import WeakValueDictionary

from fer_models.errors import InputError

KEPT_BYTES = 150_000_000  # of all visitors' files together
TRIM_EVERY = 1.0  # seconds
_M_ARENA_MAX = -8

_kept: "WeakValueDictionary[int, Kept]" = WeakValueDictionary()  # oldest first
_numbers, _changing = itertools.count(), threading.Lock()


@contextmanager
def importing() -> Iterator[None]:
    """Imports make many lasting objects. Collecting among them takes a fifth of the start, and frees none."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def keep_heap_small() -> None:
    """glibc gives each of the server's forty threads a heap, and each keeps the most that it ever held."""
    if platform.libc_ver()[0] != "glibc":
        return
    libc = ctypes.CDLL(None)
    libc.mallopt(_M_ARENA_MAX, 1)

    def keep_trimming() -> None:
        while True:
            time.sleep(TRIM_EVERY)
            libc.malloc_trim(0)

    threading.Thread(target=keep_trimming, daemon=True).start()


class Kept:
    """A visitor's file, in memory for as long as their session refers to it and newer ones leave room."""

    def __init__(self, content: bytes) -> None:
        self._content: bytes | None = content
        with _changing:
            _kept[next(_numbers)], total = self, 0
            for kept in reversed(list(_kept.values())):
                total += len(kept._content or b"")
                if total > KEPT_BYTES:
                    kept._content = None

    def read(self) -> bytes:
        if (content := self._content) is None:
            raise InputError("The server is busy and no longer holds that file. Upload it again.")
        return content
