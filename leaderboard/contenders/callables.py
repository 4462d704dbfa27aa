"""A Python function, run in a process of its own."""

import os
import pickle
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from fer_models.errors import InputError


@contextmanager
def open_worker(python: str, source: str, name: str) -> Iterator[Callable[[np.ndarray], Any]]:
    """A function of one uint8 array, run on one thread in another interpreter."""
    limits = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "TF_NUM_INTRAOP_THREADS")
    command = [python, str(Path(__file__).with_name("worker.py")), source, name]
    process = subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=os.environ | dict.fromkeys(limits, "1")
    )

    def function(pictures: np.ndarray) -> Any:
        assert process.stdin and process.stdout
        try:
            pickle.dump((pictures.shape, pictures.tobytes()), process.stdin)
            process.stdin.flush()
            return pickle.load(process.stdout)  # from the user's own code, which they asked us to run
        except (EOFError, BrokenPipeError) as error:
            raise InputError(f"{source}:{name} stopped; its own error is above.") from error

    try:
        yield function
    finally:
        process.kill()
        with suppress(BrokenPipeError):
            process.communicate()
