"""Runs one callable for `fer-zoo evaluate` or `bench`, in any Python that has NumPy: worker.py FILE_OR_MODULE NAME."""

import importlib
import os
import pickle
import runpy
import sys
from pathlib import Path

import numpy as np


def plain(value: object) -> object:
    """Built-in types only, since the other side's NumPy may be another version."""
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [plain(item) for item in value]
    return value.tolist() if hasattr(value, "tolist") else value


def serve(source: str, name: str) -> None:
    requests, replies = os.fdopen(0, "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever the model prints must stay out of the replies
    is_file = source.endswith(".py")
    sys.path[0] = str(Path(source).resolve().parent if is_file else Path.cwd())
    function = (runpy.run_path(source) if is_file else vars(importlib.import_module(source)))[name]
    while requests.peek(1):
        shape, pixels = pickle.load(requests)
        pickle.dump(plain(function(np.frombuffer(pixels, np.uint8).reshape(shape).copy())), replies)
        replies.flush()


if __name__ == "__main__":
    serve(*sys.argv[1:])
