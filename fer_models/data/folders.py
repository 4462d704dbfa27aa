"""A folder of class folders, with or without train, validation and test folders above them."""

from collections.abc import Mapping
from pathlib import Path

from fer_models.data.dataset import Dataset
from fer_models.data.files import Item, build, some
from fer_models.errors import DataError
from fer_models.faces.read import IMAGE_SUFFIXES
from fer_models.labels import ALL, canonical
from fer_models.storage import files_under

SPLIT_FOLDERS = {"train": "train", "training": "train", "test": "test", "testing": "test"}
SPLIT_FOLDERS |= dict.fromkeys(("val", "valid", "validation"), "validation")


def items(root: Path, default_split: str = "train", numbers: Mapping[str, str] | None = None) -> list[Item]:
    """Each picture, labelled by its folder and sorted by name. `numbers` names numbered folders."""
    if not root.is_dir():
        raise DataError(f"{root} is not a folder.")
    found, unknown = [], set()
    for path in files_under(root, IMAGE_SUFFIXES):
        folders = path.relative_to(root).parts[:-1]
        labels = {label for name in folders if (label := canonical(name) or (numbers or {}).get(name))}
        split = next((SPLIT_FOLDERS[name.lower()] for name in folders if name.lower() in SPLIT_FOLDERS), default_split)
        if len(labels) == 1:
            found.append(Item(path, labels.pop(), split))
        else:
            unknown.add("/".join(folders) or path.name)
    if unknown:
        raise DataError(
            f"In {root}, no single class is named by: {some(sorted(unknown))}. "
            f"Each picture belongs in a folder called one of: {', '.join(ALL)}."
        )
    return sorted(found, key=lambda item: item.path.name)


def read(root: Path, name: str) -> Dataset:
    return build(name, items(root))
