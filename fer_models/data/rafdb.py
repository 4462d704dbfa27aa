"""RAF-DB's basic set (Li, Deng and Du, 2017), as its aligned faces.

The labels come from the owners' list, from `*_labels.csv` files, or from named or numbered class folders.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np

from fer_models.data import folders
from fer_models.data.dataset import Dataset
from fer_models.data.files import Item, build, once_each, plain_name
from fer_models.data.tables import read_table
from fer_models.errors import DataError
from fer_models.storage import files_under, pictures_under

_CODES = dict(zip("1234567", ("surprise", "fear", "disgust", "happy", "sad", "angry", "neutral"), strict=True))


def read(root: Path) -> Dataset:
    root = root / "basic" if (root / "basic").is_dir() else root  # `compound` reuses the file names
    if codes := _listed_codes(root):
        aligned = [path for path in pictures_under(root) if path.stem.endswith("_aligned")]
        if unlisted := [path for path in aligned if codes.get(plain_name(path)) not in _CODES]:
            raise DataError(f"{unlisted[0]} has no label from 1 to 7 in the label files.")
        items = [Item(path, _CODES[codes[plain_name(path)]], "") for path in aligned]
    else:
        items = folders.items(root, numbers=_CODES)
    split = [replace(item, split="train" if item.path.name.startswith("train") else "test") for item in items]
    return build("rafdb", once_each(split), cropped=True)


def _listed_codes(root: Path) -> dict[str, str]:
    codes: dict[str, str] = {}
    for path in files_under(root, {".txt", ".csv"}):
        if path.name == "list_patition_label.txt":  # the owners' spelling
            rows = np.loadtxt(path, str, encoding="utf-8-sig", ndmin=2)
        elif path.name.endswith("_labels.csv"):
            rows = read_table(path, ["image", "label"]).to_numpy()
        else:
            continue
        codes |= {plain_name(Path(name)): str(code).removesuffix(".0") for name, code in rows}
    return codes
