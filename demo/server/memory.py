"""Keeping the server's memory flat, however many visitors come."""

import ctypes
import gc
import platform
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

TRIM_EVERY = 1.0  # seconds
_M_ARENA_MAX = -8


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
