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


_EXTRAS = {"pyarrow": "parquet", "ray": "ray"} | dict.fromkeys(
    ("torch", "torchvision", "timm", "transformers", "onnxscript", "onnx_ir", "sklearn", "scipy"), "train"
)


@contextmanager
def needs_extra(what: str) -> Iterator[None]:
    """Around imports of what the base install lacks: if one is missing, the error names the extra that has it."""
    try:
        yield
    except ModuleNotFoundError as error:
        if not (extra := _EXTRAS.get(package := str(error.name).partition(".")[0])):
            raise
        raise FerZooError(
            f"{what} needs {package}, which comes with fer-zoo[{extra}]. In the project's folder, run: "
            f'pip install ".[{extra}]"'
        ) from error
