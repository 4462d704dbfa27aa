"""CK+ (Lucey et al., 2010): the last three frames of each labelled sequence, or CK+48's class folders."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from fer_models.data import folders
from fer_models.data.dataset import Dataset
from fer_models.data.files import Item, build, once_each, plain_name
from fer_models.errors import DataError
from fer_models.storage import files_under, pictures_under

_CODES = dict(enumerate(("neutral", "angry", "contempt", "disgust", "fear", "happy", "sad", "surprise")))


def read(root: Path) -> Dataset:
    notes = [path for path in files_under(root, {".txt"}) if path.stem.endswith("_emotion")]
    items = once_each(_from_sequences(root, notes) if notes else folders.items(root))
    return build("ckplus", [replace(item, split="test", subject=plain_name(item.path)[:4]) for item in items])


def _from_sequences(root: Path, notes: list[Path]) -> Iterator[Item]:
    """Each labelled frame, with the neutral first frame of its sequence."""
    frames = defaultdict(list)  # names start with the person and the sequence: S005_001
    for item in once_each(Item(path, "", "") for path in pictures_under(root)):
        frames[item.path.name[:8]].append(item.path)
    for note in notes:
        try:
            label = _CODES[int(float(note.read_bytes()))]
        except (ValueError, KeyError) as error:
            raise DataError(f"{note} does not hold an emotion code from 0 to 7.") from error
        sequence = frames[note.name[:8]]
        yield from (Item(path, label, "test", first_frame=sequence[0]) for path in sequence[-3:])
