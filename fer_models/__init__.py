"""Facial-expression recognition: five published methods and two models of our own."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from fer_models.analysis import summarise
from fer_models.checkpoints.files import DEFAULT_MODEL, list_models
from fer_models.errors import FerZooError, InputError, needs_extra
from fer_models.faces.face import Face
from fer_models.recognizer import Recognizer

if TYPE_CHECKING:
    from fer_models.methods.base import Method

__all__ = ["DEFAULT_MODEL", "Face", "FerZooError", "Recognizer", "list_models", "load_model", "save_model", "summarise"]


# Both import torch only when called, since predicting doesn't need it.
def load_model(model: str | Path = DEFAULT_MODEL) -> "Method":
    """A checkpoint's torch module, in evaluation mode."""
    with needs_extra("load_model"):
        from fer_models.training.modules import load

    return load(model)


def save_model(module: "Method", folder: str | Path) -> None:
    """Write a module as a checkpoint folder, which works wherever a model's name does."""
    with needs_extra("save_model"):
        from fer_models.training.modules import save

    if not isinstance(folder, str | os.PathLike):
        raise InputError(f"folder must be a path, not {type(folder).__name__}.")
    folder = Path(folder).expanduser()
    save(module, folder, name=folder.resolve().name)
