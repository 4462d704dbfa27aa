"""Runtime on one thread, beside a fixed reference network so that machines can be compared."""

import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

import cv2
import numpy as np
import torch
from timm import create_model

from fer_models.training.hardware import processor
from leaderboard.results import Runtime

BATCH = 64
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
    before = torch.get_num_threads(), cv2.getNumThreads()
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before[0])
        cv2.setNumThreads(before[1])


@torch.inference_mode()
@one_thread()
def measure(predict: Callable[[np.ndarray], object], crops: np.ndarray) -> Runtime:
    """The reference is timm's resnet18 at 224 pixels in eager torch."""
    reference = partial(create_model("resnet18").eval(), torch.zeros(1, 3, 224, 224))
    work = partial(predict, crops[:1]), partial(predict, crops[:BATCH]), reference
    one, batch, fixed = in_turns([partial(median_ms, job) for job in work])
    return Runtime(
        one_face_ms=round(one, 4),
        batched_ms=round(batch / len(crops[:BATCH]), 5),
        reference_ms=round(fixed, 2),
        hardware=processor(torch.device("cpu")),
    )
