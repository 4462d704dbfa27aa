"""Runtime on one thread, beside a fixed reference network so that machines can be compared."""

import statistics
import time
from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from timm import create_model

from fer_models.hardware import processor
from leaderboard.results import Runtime

BATCH = 64
ROUNDS = 5


def median_ms(work: Callable[[], object], seconds: float = 0.2) -> float:
    work()
    times: list[float] = []
    deadline = time.perf_counter() + seconds
    while not times or time.perf_counter() < deadline:
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return 1000 * statistics.median(times)


@torch.inference_mode()
def measure(predict: Callable[[np.ndarray], object], crops: np.ndarray) -> Runtime:
    """The reference is timm's resnet18 at 224 pixels in eager torch. The three take turns, to share any load."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        reference = partial(create_model("resnet18").eval(), torch.zeros(1, 3, 224, 224))
        work = partial(predict, crops[:1]), partial(predict, crops[:BATCH]), reference
        one, batch, fixed = np.median([[median_ms(job) for job in work] for _ in range(ROUNDS)], axis=0)
        return Runtime(
            one_face_ms=round(one, 4),
            batched_ms=round(batch / len(crops[:BATCH]), 5),
            reference_ms=round(fixed, 2),
            hardware=processor(torch.device("cpu")),
        )
    finally:
        torch.set_num_threads(threads)
