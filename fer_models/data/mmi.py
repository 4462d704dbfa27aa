"""MMI (Pantic et al., 2005): the middle three frames of each clip with an emotion, or class folders."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from xml.etree import ElementTree

from fer_models.data import folders
from fer_models.data.dataset import Dataset
from fer_models.data.files import Item, build
from fer_models.errors import DataError
from fer_models.labels import BASIC
from fer_models.storage import files_under

_CODES = dict(zip("123456", BASIC[:6], strict=True))


def read(root: Path) -> Dataset:
    clips = list(files_under(root, {".avi"}))
    items = _from_clips(clips) if clips else folders.items(root)
    return build("mmi", (replace(item, split="test", subject=item.path.name[:4]) for item in items))


def _from_clips(paths: list[Path]) -> Iterator[Item]:
    from fer_models.faces.video import Clip  # FFmpeg is slow to import

    for path in paths:
        notes = path.with_suffix(".xml")
        try:
            tag = ElementTree.parse(notes).find(".//Metatag[@Name='Emotion']") if notes.exists() else None
        except ElementTree.ParseError as error:
            raise DataError(f"{notes} can't be read: {error}") from error
        if tag is not None and (label := _CODES.get(tag.get("Value", ""))):  # most clips show action units only
            start = max(0, sum(1 for _ in Clip(path)) // 2 - 1)
            for _, frame in islice(Clip(path), start, start + 3):
                yield Item(path, label, "test", frame=frame)
