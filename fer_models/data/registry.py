"""The datasets that a user has added: checked once, then kept as crops under FER_ZOO_HOME."""

import re
import zipfile
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from fer_models.data import ckplus, fer2013, ferplus, folders, jaffe, mmi, rafdb
from fer_models.data.dataset import Dataset, Split
from fer_models.errors import DataError
from fer_models.storage import home, replacing

FORMAT = 1


@dataclass(frozen=True)
class Known:
    """A public dataset: its loader, and what a whole copy holds."""

    read: Callable[[Path], Dataset]
    counts: dict[str, tuple[int, ...]] = field(default_factory=dict)  # per class, in label order
    digests: dict[str, str] = field(default_factory=dict)  # of the copy that our figures come from
    optional: tuple[str, ...] = ()  # splits that a copy may lack


KNOWN = {
    "fer2013": Known(
        fer2013.read,
        {
            "train": (3995, 436, 4097, 7215, 4830, 3171, 4965),
            "validation": (467, 56, 496, 895, 653, 415, 607),
            "test": (491, 55, 528, 879, 594, 416, 626),
        },
        {
            "train": "0ffeccc74c3a9bf737142aadc9351c7d31ddd99cd4136222fbc93cbb2014fa95",
            "validation": "1132e0f96220e39393fdec57010f2dec4b051da9179ee3688f29ae8e1e306cc3",
            "test": "af34736e45cd16728ab91d927882aa016ef5e3c1339452966acf6891ea09e5f7",
        },
    ),
    "ferplus": Known(
        lambda path: ferplus.read(path, load_dataset("fer2013")),
        digests={
            "train": "6f81b8970e1d3ebac72d276a7c90f8a748f8841516f2d5a8048dd4844f250364",
            "validation": "d85edbaa1103837840f9242d70d697366486ccdfc753275ffa0ccf66cd6ceb0a",
            "test": "160c627c68ab66c5bdde7fc445ce3eb2a98fc77b68801de7a904c0a962f5fbf6",
        },
    ),
    "rafdb": Known(
        rafdb.read,
        {"train": (705, 717, 281, 4772, 1982, 1290, 2524), "test": (162, 160, 74, 1185, 478, 329, 680)},
        {"test": "4246854d8f98ea020709c57ee515790dfea82268ae90cce9f90dac0de72db09b"},
        optional=("train",),
    ),
    "ckplus": Known(
        ckplus.read,
        {"test": (135, 177, 75, 207, 84, 249, 54)},
        {"test": "0d35bc6b5d35e2e10fe9729ed97448dbc6babcd63ab1c83eb7ef561b48849117"},
    ),
    "jaffe": Known(
        jaffe.read,
        {"test": (30, 29, 32, 31, 31, 30, 30)},
        {"test": "1ec6d6032dbd4cc9acd42ed6c03ce813edf987498669416fe1a64957a53844be"},
    ),
    "mmi": Known(mmi.read),  # it has no fixed selection of clips to count against
}
_SPELLINGS = {"fer+": "ferplus", "ck+": "ckplus", "ck+48": "ckplus", "raf-db": "rafdb", "raf_db": "rafdb"}


def canonical_name(name: str) -> str:
    return _SPELLINGS.get(name.lower(), name.lower())


def add_dataset(name: str, path: Path) -> Dataset:
    """Read, check and keep a dataset. A name that is not a known one means a folder of class folders."""
    name = canonical_name(name)
    dataset_file(name)  # refuse a bad name before the long read
    if not path.exists():
        raise DataError(f"{path} does not exist.")
    return keep(KNOWN[name].read(path) if name in KNOWN else folders.read(path, name))


def keep(dataset: Dataset) -> Dataset:
    if dataset.name in KNOWN:
        _check(dataset, KNOWN[dataset.name])
    arrays = {
        f"{name}/{column}": values
        for name, split in dataset.splits.items()
        for column, values in {"crops": split.crops, "targets": split.targets, **split.extra}.items()
    }
    with replacing(dataset_file(dataset.name)) as scratch:
        np.savez(scratch, allow_pickle=False, format=FORMAT, labels=dataset.labels, **arrays)
    return dataset


def _check(dataset: Dataset, known: Known) -> None:
    for split, wanted in known.counts.items():
        if split in dataset.splits or split not in known.optional:
            counts = dataset.counts(split)
            if tuple(counts.values()) != wanted:
                raise DataError(f"This is not a whole {dataset.name}: its {split} split has {counts}, not {wanted}.")
    # Pictures may have been saved again by whoever repackaged them; a table's numbers can't have been.
    if not any("files" in split.extra for split in dataset.splits.values()) and not is_reference(dataset):
        raise DataError(f"This copy of {dataset.name} differs from the release in its pixels, labels or order.")


def is_reference(dataset: Dataset) -> bool:
    """Whether this is, bit for bit, the copy that the leaderboard's figures come from."""
    digests = KNOWN[dataset.name].digests if dataset.name in KNOWN else {}
    return bool(digests) and all(dataset.split(name).digest() == digest for name, digest in digests.items())


def dataset_file(name: str) -> Path:
    if not re.fullmatch(r"\w[\w-]{0,63}", name):
        raise DataError(f"'{name}' can't name a dataset: use up to 64 letters, digits, '-' and '_'.")
    return home() / "datasets" / f"{name}.npz"


def list_datasets() -> list[str]:
    return sorted(path.stem for path in (home() / "datasets").glob("[!.]*.npz"))


def load_dataset(name: str) -> Dataset:
    name = canonical_name(name)
    file = dataset_file(name)
    if not file.exists():
        raise DataError(f"The dataset '{name}' has not been added. Run: fer-zoo data add {name} PATH")
    try:
        with np.load(file) as stored:
            arrays = dict(stored)
        version, labels = arrays.pop("format"), tuple(arrays.pop("labels").tolist())
    except (OSError, EOFError, ValueError, KeyError, zipfile.BadZipFile) as error:
        raise DataError(f"{file} is damaged. Run: fer-zoo data add {name} PATH") from error
    if version > FORMAT:
        raise DataError(f"{file} is in a newer format than this release reads. Upgrade fer-zoo.")
    columns: dict[str, dict[str, np.ndarray]] = {}
    for key, values in arrays.items():
        split, column = key.split("/")
        columns.setdefault(split, {})[column] = values
    return Dataset(name, labels, {k: Split(c.pop("crops"), c.pop("targets"), c) for k, c in columns.items()})


def open_data(source: str) -> Dataset:
    """An added dataset by its name, or else a folder of class folders."""
    folder = Path(source).expanduser()
    if canonical_name(source) in list_datasets() or not (folder.exists() or folder.name != source):
        return load_dataset(source)
    return folders.read(folder, folder.resolve().name)
