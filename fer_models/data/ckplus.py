"""CK+ (Lucey et al., 2010): the last three frames of each labelled sequence, or CK+48's class folders."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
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
    if not notes:
        return _build(folders.items(root))
    pairs = list(_from_sequences(root, notes))
    peaks, starts = _build(peak for peak, _ in pairs), _build(start for _, start in pairs).split("test")
    if len(faces := peaks.split("test")) == len(starts) == len(pairs):
        faces.extra["first_frames"] = starts.crops
    return peaks


def _build(items: Iterable[Item]) -> Dataset:
    return build("ckplus", [replace(item, split="test", subject=item.path.name[:4]) for item in items])


def _from_sequences(root: Path, notes: list[Path]) -> Iterator[tuple[Item, Item]]:
    """Each labelled frame, with the neutral first frame of its sequence."""
    frames = defaultdict(list)  # names start with the person and the sequence: S005_001
    for path in files_under(root, IMAGE_SUFFIXES):
        frames[path.name[:8]].append(path)
    for note in notes:
        try:
            label = _CODES[int(float(note.read_bytes()))]
        except (ValueError, KeyError) as error:
            raise DataError(f"{note} does not hold an emotion code from 0 to 7.") from error
        sequence = frames[note.name[:8]]
        yield from ((Item(path, label, "test"), Item(sequence[0], "neutral", "test")) for path in sequence[-3:])
