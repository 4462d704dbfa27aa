"""JAFFE (Lyons, Kamachi and Gyoba, 1998). Names such as KA.AN1.39.tiff give the person and the pose."""

import re
from pathlib import Path

from fer_models.data.dataset import Dataset
from fer_models.data.files import Item, build, once_each
from fer_models.labels import BASIC
from fer_models.storage import pictures_under

_POSES = dict(zip(("AN", "DI", "FE", "HA", "SA", "SU", "NE"), BASIC, strict=True))
_NAME = re.compile(rf"([A-Z]{{2}})[._-]({'|'.join(_POSES)})\d")


def items(root: Path) -> list[Item]:
    named = ((path, match) for path in pictures_under(root) if (match := _NAME.match(path.name.upper())))
    return once_each(Item(path, _POSES[match[2]], "test", match[1]) for path, match in named)


def read(root: Path) -> Dataset:
    return build("jaffe", items(root))
