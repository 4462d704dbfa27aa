"""An added dataset's file: a NumPy archive with an array for each `SPLIT/COLUMN`.

A column of portraits is three arrays: all their `pixels` end to end, their `shapes`, and their `frames`.
Format 1 has no portraits: it kept every face as a crop of `Spec()`.
"""

import zipfile
from collections.abc import Collection
from pathlib import Path

import numpy as np

from fer_models.checkpoints.spec import Spec
from fer_models.data.dataset import SPLITS, Dataset, Split, column_of
from fer_models.errors import DataError
from fer_models.faces.align import Portrait
from fer_models.storage import writing

FORMAT = 2


def save(dataset: Dataset, file: Path) -> None:
    arrays: dict[str, np.ndarray] = {}
    for name, split in dataset.splits.items():
        for column, values in {"crops": split.crops, "targets": split.targets, **split.extra}.items():
            parts = _flattened(values) if values.dtype == object else {"": values}
            arrays |= {f"{name}/{column}{part}": array for part, array in parts.items()}
    with writing(file) as out:
        np.savez(out, allow_pickle=False, format=FORMAT, labels=dataset.labels, **arrays)


def load(file: Path, splits: Collection[str] = SPLITS) -> Dataset:
    columns: dict[str, dict[str, np.ndarray]] = {}
    try:
        with np.load(file) as stored:
            if not (newer := stored["format"] > FORMAT):
                labels = tuple(stored["labels"].tolist())
                for key in stored:
                    split, _, column = key.partition("/")
                    if split in splits:
                        columns.setdefault(split, {})[column] = stored[key]
                parts = {name: _split(own) for name, own in columns.items()}
    except (OSError, EOFError, ValueError, KeyError, zipfile.BadZipFile) as error:
        raise DataError(f"{file} is damaged. Run: fer-zoo data add {file.stem} PATH --overwrite") from error
    if newer:
        raise DataError(f"{file} is in a newer format than this release reads. Upgrade fer-zoo.")
    return Dataset(file.stem, labels, parts)


def _flattened(portraits: np.ndarray) -> dict[str, np.ndarray]:
    return {
        ".pixels": np.concatenate([face.pixels.ravel() for face in portraits]),
        ".shapes": np.array([np.atleast_3d(face.pixels).shape for face in portraits]),
        ".frames": np.array([np.full((2, 3), np.nan) if face.frame is None else face.frame for face in portraits]),
    }


def _split(columns: dict[str, np.ndarray]) -> Split:
    reduced = "files" in columns and "crops" in columns  # read from pictures, which are no longer there
    for name in [key.removesuffix(".pixels") for key in columns if key.endswith(".pixels")]:
        pixels, shapes, frames = (columns.pop(f"{name}.{part}") for part in ("pixels", "shapes", "frames"))
        pieces, ready_cut = np.split(pixels, shapes.prod(1).cumsum()[:-1]), np.isnan(frames[:, 0, 0])
        columns[name] = column_of(
            Portrait(piece.reshape(shape[:2] if shape[2] == 1 else shape), None if whole else frame)
            for piece, shape, frame, whole in zip(pieces, shapes.tolist(), frames, ready_cut, strict=True)
        )
    return Split(columns.pop("crops"), columns.pop("targets"), columns, Spec() if reduced else None)
