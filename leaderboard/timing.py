"""Runtime on one thread, beside a fixed reference network so that machines can be compared."""

import platform
import re
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from leaderboard.results import Runtime

ROUNDS = 5


def once_ms(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return 1000 * (time.perf_counter() - started)


def median_ms(work: Callable[[], object], seconds: float = 0.2) -> float:
    work()
    times, deadline = [once_ms(work)], time.perf_counter() + seconds
    while time.perf_counter() < deadline:
        times.append(once_ms(work))
    return statistics.median(times)


def in_turns(timers: Sequence[Callable[[], float]], rounds: int = ROUNDS) -> np.ndarray:
    """Each timer's median. They take turns, to share any load."""
    return np.median([[timer() for timer in timers] for _ in range(rounds)], axis=0)


@contextmanager
def one_thread() -> Iterator[None]:
    before = cv2.getNumThreads()
    cv2.setNumThreads(1)
    try:
        yield
    finally:
        cv2.setNumThreads(before)


def hardware() -> str:
    name = platform.processor() or platform.machine()
    with suppress(OSError, IndexError):  # only Linux has this file, and only there is `platform`'s name too vague
        name = re.findall(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text())[0]
    return f"{' '.join(name.split())[:64]}, 1 thread"


@one_thread()
def measure(predict: Callable[[np.ndarray], object], crops: np.ndarray) -> Runtime:
    from leaderboard.reference import IN_EAGER_TORCH, resnet18  # onnx is slow to import

    work = partial(predict, crops[:1]), partial(predict, crops), resnet18()
    one, batch, fixed = in_turns([partial(median_ms, job) for job in work])
    return Runtime(
        one_face_ms=round(one, 4),
        batched_ms=round(batch / len(crops), 5),
        reference_ms=round(fixed * IN_EAGER_TORCH, 2),
        hardware=hardware(),
    )
