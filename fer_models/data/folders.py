"""A folder of class folders, with or without train, validation and test folders around them."""

import unicodedata
from collections.abc import Mapping
from pathlib import Path

from fer_models.data.dataset import SPLITS, Dataset
from fer_models.data.files import Item, build, some
from fer_models.errors import DataError
from fer_models.labels import canonical
from fer_models.storage import pictures_under

SPLIT_FOLDERS = {"train": "train", "training": "train", "test": "test", "testing": "test"}
SPLIT_FOLDERS |= dict.fromkeys(("val", "valid", "validation"), "validation")

Trails = dict[Path, list[str]]  # each picture's folders, from the outermost, without the splits' own


def items(root: Path, numbers: Mapping[str, str] | None = None) -> list[Item]:
    """Each picture, labelled by its folder and sorted by name. `numbers` names numbered folders."""
    if not root.is_dir():
        raise DataError(f"{root} is not a folder.")
    trails: Trails = {}
    splits = {}
    for path in sorted(pictures_under(root), key=lambda path: path.name):
        folders = [unicodedata.normalize("NFC", name).strip() for name in path.relative_to(root).parts[:-1]]
        splits[path] = next((SPLIT_FOLDERS[name.lower()] for name in folders if name.lower() in SPLIT_FOLDERS), "train")
        named = (name for name in folders if name.lower() not in SPLIT_FOLDERS)
        trails[path] = [canonical(name) or (numbers or {}).get(name, name) for name in named]
    spellings: dict[str, str] = {}  # train/Pain and test/pain are one class
    found = [
        Item(path, spellings.setdefault(label.casefold(), label), splits[path])
        for path, label in _classes(root, trails).items()
    ]
    if odd := [name for name in spellings.values() if not (name and name.isprintable())]:
        raise DataError(f"In {root}, these folders' names can't be printed, so they can't name a class: {odd}.")
    return found


def _classes(root: Path, trails: Trails) -> dict[Path, str]:
    """Expressions name the class at any depth. Other names must stand at one depth, which is then theirs."""
    known = {path: set(filter(canonical, trail)) for path, trail in trails.items()}
    if mixed := [path for path, names in known.items() if len(names) > 1]:
        raise DataError(f"{mixed[0]} is in the folders of two classes: {' and '.join(sorted(known[mixed[0]]))}.")
    if all(known.values()):
        return {path: names.pop() for path, names in known.items()}
    depth = _depth(root, trails)
    if loose := [path.relative_to(root) for path, trail in trails.items() if len(trail) <= depth]:
        raise DataError(f"In {root}, each picture belongs in a folder named after its class, unlike: {some(loose)}.")
    return {path: trail[depth] for path, trail in trails.items()}


def _depth(root: Path, trails: Trails) -> int:
    def names(depth: int) -> list[str]:
        return sorted({trail[depth] for trail in trails.values() if len(trail) > depth})

    depths = sorted({depth for trail in trails.values() for depth, name in enumerate(trail) if canonical(name)})
    if not depths:
        depth, shallowest = 0, min(map(len, trails.values()))
        while depth + 1 < shallowest and len(names(depth)) == 1:  # a folder around all the others
            depth += 1
        # anna/pain and ben/pain, or pain/monday and bored/monday: nothing says which level is the class.
        pairs = {tuple(trail[depth : depth + 2]) for trail in trails.values()}
        depths = [depth, depth + 1] if depth + 1 < shallowest and len(pairs) > len(names(depth + 1)) else [depth]
    if len(depths) > 1:
        one, other = (some(names(depth), 5) for depth in depths[:2])
        raise DataError(f"In {root}, the classes could be ({one}) or ({other}). Keep one level of folders.")
    return depths[0]


def read(root: Path, name: str, held_out: bool = False) -> Dataset:
    """With `held_out`, only the split that a model would be scored on."""
    found = items(root)
    last = max((item.split for item in found), key=SPLITS.index, default=None)
    return build(name, [item for item in found if item.split == last or not held_out])
