"""Small matrices on one thread. BLAS's own threads take a hundred times as long over them if a core is busy."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController

_pools, _limiting = cache(ThreadpoolController), threading.Lock()


@contextmanager
def one_thread() -> Iterator[None]:
    # The limit is the whole process's, so callers that overlapped could leave it in place.
    with _limiting, _pools().limit(limits=1, user_api="blas"):
        yield
