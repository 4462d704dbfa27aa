"""Errors that a user can act on. Front ends show their message without a traceback."""

from collections.abc import Iterator
from contextlib import contextmanager


class FerZooError(Exception):
    """Base class; the message names the input and the cause."""


class InputError(FerZooError, ValueError):
    """A picture, clip, box or argument that can't be used."""


class CheckpointError(FerZooError, ValueError):
    """A checkpoint that is missing, damaged or made for another network."""


class DataError(FerZooError, ValueError):
    """A dataset that is missing or is not what its name says."""


class DetectorError(FerZooError, RuntimeError):
    """No face detector could be loaded."""


class HubError(FerZooError, RuntimeError):
    """The Hub refused, or could not be reached."""


_TRAINING_PACKAGES = ("torch", "torchvision", "timm", "onnxscript", "onnx_ir", "sklearn")


@contextmanager
def needs_training_extra(what: str) -> Iterator[None]:
    """Around imports of torch and the like: if one is missing, the error says how to install them."""
    try:
        yield
    except ModuleNotFoundError as error:
        if (package := str(error.name).partition(".")[0]) not in _TRAINING_PACKAGES:
            raise
        raise FerZooError(f'{what} needs {package}. Install the extra: pip install "fer-zoo[train]"') from error
