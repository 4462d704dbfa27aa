"""FER+ (Barsoum et al., 2016): ten people's votes on each FER2013 image."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from fer_models.data.dataset import UNLABELLED, Dataset, Split
from fer_models.data.fer2013 import USAGES
from fer_models.data.tables import read_table
from fer_models.errors import DataError
from fer_models.labels import ALL

# In label order, then the two votes that name no expression.
_COLUMNS = ["anger", "disgust", "fear", "happiness", "sadness", "surprise", "neutral", "contempt"]
_COLUMNS += ["unknown", "nf"]


def majority(votes: np.ndarray) -> np.ndarray:
    """Drop lone votes; the top expression wins if it holds more than half of the rest."""
    votes = np.where(votes == 1, 0, votes)
    top = votes.argmax(1)
    return np.where((2 * votes.max(1) > votes.sum(1)) & (top < len(ALL)), top, UNLABELLED)


def read(path: Path, fer2013: Dataset) -> Dataset:
    """Every FER2013 image with its votes; those without a majority are UNLABELLED."""
    if "files" in fer2013.split("train").extra:
        raise DataError("FER+ follows the row order of FER2013's CSV, which image folders lose. Add the CSV.")
    if path.is_dir():
        path = next(path.rglob("fer2013new.csv"), path / "fer2013new.csv")
    table = read_table(path, ["usage", *_COLUMNS])
    splits = {}
    for name, usage in USAGES.items():
        try:
            votes = table.loc[table["usage"] == usage, _COLUMNS].astype(np.int64).to_numpy()
        except ValueError as error:
            raise DataError(f"{path}: every vote count must be a whole number ({error}).") from error
        images = fer2013.split(name)
        if len(votes) != len(images):
            raise DataError(f"{path} has votes on {len(votes):,} {usage} images, not {len(images):,}.")
        splits[name] = Split(images.crops, majority(votes), {"votes": votes[:, : len(ALL)]})
    return Dataset("ferplus", ALL, splits)


def with_both_labels(fer2013: Dataset, ferplus: Dataset, name: str) -> Dataset:
    """The dataset called `name`, with both sets of labels as extra columns."""
    own = {"fer2013": fer2013, "ferplus": ferplus}[name]
    splits = {}
    for key, voted in ferplus.splits.items():
        extra = voted.extra | {"fer2013": fer2013.splits[key].targets, "ferplus": voted.targets}
        splits[key] = replace(own.splits[key], extra=extra)
    return replace(own, splits=splits)
