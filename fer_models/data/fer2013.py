"""FER2013 (Goodfellow et al., 2013): the released CSV, or Kaggle's folders of JPEG copies."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from fer_models.data import folders
from fer_models.data.archives import unpacked
from fer_models.data.dataset import Dataset, Split
from fer_models.data.files import build, once_each
from fer_models.data.tables import read_table
from fer_models.errors import DataError
from fer_models.labels import BASIC
from fer_models.storage import files_under

USAGES = {"train": "Training", "validation": "PublicTest", "test": "PrivateTest"}
_TABLES = ("fer2013.csv", "icml_face_data.csv", "fer2013.tar")  # the competition has the same rows in each


def read(path: Path) -> Dataset:
    if not path.is_dir():
        return _read_csv(path)
    files = list(files_under(path))
    tables = files if len(files) == 1 else [file for name in _TABLES for file in files if file.name.startswith(name)]
    if not tables:
        return _read_folders(path)
    with unpacked(tables[0]) as table:
        return read(table)


def _read_csv(path: Path) -> Dataset:
    table = read_table(path, ["emotion", "pixels", "usage"])
    try:
        crops = np.loadtxt(table["pixels"], np.uint8, ndmin=2).reshape(len(table), 48, 48)
        whole = Split(crops, table["emotion"].to_numpy().astype(np.int64))
    except (ValueError, TypeError) as error:
        raise DataError(f"{path}: each row needs a class number and 2,304 grey levels ({error}).") from error
    splits = {name: whole.take((table["usage"] == usage).to_numpy()) for name, usage in USAGES.items()}
    return Dataset("fer2013", BASIC, splits)


def _read_folders(root: Path) -> Dataset:
    """Kaggle's test folder merges the two test sets; the file names still tell them apart."""
    split_of = {usage: name for name, usage in USAGES.items()}
    items = [
        replace(item, split=split_of.get(item.path.name.partition("_")[0], item.split)) for item in folders.items(root)
    ]
    return build("fer2013", once_each(items), cropped=True)
