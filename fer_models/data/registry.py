"""The datasets that a user has added: checked once, then kept under FER_ZOO_HOME."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from pathlib import Path

from fer_models.data import ckplus, fer2013, ferplus, folders, jaffe, mmi, rafdb, stored
from fer_models.data.archives import unpacked
from fer_models.data.dataset import SPLITS, Dataset, Split
from fer_models.errors import DataError
from fer_models.labels import ALL
from fer_models.storage import home, pictures_under

ADDED = "added:"  # before a name, it means the added dataset even where a folder has that name too


@dataclass(frozen=True)
class Known:
    """A public dataset: its loader, and what a whole copy holds."""

    read: Callable[[Path], Dataset]
    counts: dict[str, tuple[int, ...]] = field(default_factory=dict)  # per class, in label order
    digests: dict[str, str] = field(default_factory=dict)  # of the copy that our figures come from
    optional: tuple[str, ...] = ()  # splits that a copy may lack
    listing: str = ""  # of the test split, where its pictures have names that every copy keeps

    def is_pinned(self, test: Split) -> bool:
        """Whether these are the benchmark's faces and labels in its order, however their files were saved."""
        return test.listing() == self.listing or test.digest() == self.digests.get("test")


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
        listing="df5c026ff3e8911b5780e289b1702171e92d53b05689abe3f4b98dc8cca4013c",
    ),
    "ckplus": Known(
        ckplus.read,
        {"test": (135, 177, 75, 207, 84, 249, 54)},
        {"test": "0d35bc6b5d35e2e10fe9729ed97448dbc6babcd63ab1c83eb7ef561b48849117"},
        listing="e7e25ad259de395ae3cf20c3e5d088fa03fbb38c0f476d5a1c2c97e5e206aad3",
    ),
    "jaffe": Known(
        jaffe.read,
        {"test": (30, 29, 32, 31, 31, 30, 30)},
        {"test": "1ec6d6032dbd4cc9acd42ed6c03ce813edf987498669416fe1a64957a53844be"},
        listing="3ef717777c774c1065430190f8b117bea308640c7c52a21e522337368f591357",
    ),
    "mmi": Known(mmi.read),  # it has no fixed selection of clips to count against
}
_SPELLINGS = {"fer+": "ferplus", "ck+": "ckplus", "ck+48": "ckplus", "raf-db": "rafdb", "raf_db": "rafdb"}


def canonical_name(name: str) -> str:
    return _SPELLINGS.get(name.lower(), name.lower())


def add_dataset(name: str, path: Path, overwrite: bool = False) -> Dataset:
    """Read, check and keep a dataset. A name that is not a known one means a folder of class folders."""
    name = canonical_name(name)
    dataset_file(name)  # refuse a bad name before the long read
    if not path.exists():
        raise DataError(f"{path} does not exist.")
    with unpacked(path) as source:
        return keep(KNOWN[name].read(source) if name in KNOWN else folders.read(source, name), overwrite)


def keep(dataset: Dataset, overwrite: bool = False) -> Dataset:
    """Store it. What is stored under its name is replaced only if none of that is lost, or with `overwrite`."""
    file = dataset_file(checked(dataset).name)
    if file.exists() and not overwrite and not _faces(stored.load(file)) <= _faces(dataset):
        raise DataError(
            f"A different dataset is already added as '{dataset.name}' (letter case doesn't count), and it was left "
            "as it is. Choose another name, or add --overwrite to replace it."
        )
    stored.save(dataset, file)
    return dataset


def _faces(dataset: Dataset) -> set[tuple[str, str, bytes]]:
    """Each face's split, class and content."""
    return {
        (name, dataset.labels[target], content.tobytes())
        for name, split in dataset.splits.items()
        for target, content in zip(split.targets, split.extra.get("files", split.crops), strict=True)
    }


def checked(dataset: Dataset) -> Dataset:
    """Raise if it has a public dataset's name and is not that dataset."""
    if (known := KNOWN.get(dataset.name)) is None:
        return dataset
    if others := [label for label in dataset.labels if label not in ALL]:
        raise DataError(f"{dataset.name} has no class called {', '.join(others)}.")
    for split, wanted in known.counts.items():
        if split in dataset.splits or split not in known.optional:
            counts = dataset.counts(split)
            if tuple(counts.values()) != wanted:
                raise DataError(f"This is not a whole {dataset.name}: its {split} split has {counts}, not {wanted}.")
    # Pictures may have been saved again by whoever repackaged them; a table's numbers can't have been.
    if not any("files" in split.extra for split in dataset.splits.values()) and not is_reference(dataset):
        raise DataError(f"This copy of {dataset.name} differs from the release in its pixels, labels or order.")
    return dataset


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


def load_dataset(name: str, splits: Collection[str] = SPLITS) -> Dataset:
    name = canonical_name(name)
    file = dataset_file(name)
    if not file.exists():
        raise DataError(f"The dataset '{name}' has not been added. Run: fer-zoo data add {name} PATH")
    dataset = stored.load(file, splits)
    if name == "fer2013" or (name == "ckplus" and dataset.splits and is_reference(dataset)):
        # Their pictures are as small as format 1's crops, so it lost nothing.
        return replace(dataset, splits={key: replace(split, cut_to=None) for key, split in dataset.splits.items()})
    return dataset


def open_data(source: str, held_out: bool = False) -> Dataset:
    """An added dataset by its name, or class folders in a folder or an archive.

    With `held_out`, splits that a model would not be scored on may be left unread.
    """
    path, name = Path(source).expanduser(), canonical_name(source)
    if source.startswith(ADDED) or not (path.exists() or path.name != source):
        return load_dataset(source.removeprefix(ADDED))
    if not path.exists():
        raise DataError(f"{path} does not exist.")
    added = name in list_datasets()
    if added and not any(pictures_under(path)):
        return load_dataset(name)
    if not (added and name in KNOWN):
        with unpacked(path) as folder:
            own_name = path.resolve().name if path.is_dir() else path.name.partition(".")[0]
            dataset = folders.read(folder, own_name, held_out and not added)
        if not added or _faces(dataset) == _faces(load_dataset(name)):
            return dataset
    raise DataError(
        f"'{source}' is ambiguous: it names both a folder and an added dataset. "
        f"Give ./{source} for the folder, or {ADDED}{name} for the dataset."
    )
