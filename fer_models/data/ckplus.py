"""CK+ (Lucey et al., 2010): the last three frames of each labelled sequence, or CK+48's class folders."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from fer_models.data import folders
from fer_models.data.dataset import Dataset
from fer_models.data.files import Item, build
from fer_models.errors import DataError
from fer_models.faces.read import IMAGE_SUFFIXES
from fer_models.storage import files_under

_CODES = dict(enumerate(("neutral", "angry", "contempt", "disgust", "fear", "happy", "sad", "surprise")))


def read(root: Path) -> Dataset:
    notes = [path for path in files_under(root, {".txt"}) if path.stem.endswith("_emotion")]
    items = _from_sequences(root, notes) if notes else folders.items(root)
    return build("ckplus", [replace(item, split="test", subject=item.path.name[:4]) for item in items])


def _from_sequences(root: Path, notes: list[Path]) -> Iterator[Item]:
    frames = defaultdict(list)  # names start with the person and the sequence: S005_001
    for path in files_under(root, IMAGE_SUFFIXES):
        frames[path.name[:8]].append(path)
    for note in notes:
        try:
            label = _CODES[int(float(note.read_bytes()))]
        except (ValueError, KeyError) as error:
            raise DataError(f"{note} does not hold an emotion code from 0 to 7.") from error
        yield from (Item(path, label, "test") for path in frames[note.name[:8]][-3:])
