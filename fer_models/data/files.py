"""Turning labelled picture files into a dataset, for every loader that reads such files."""

import filecmp
import hashlib
import logging
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from tqdm import tqdm

from fer_models.data.dataset import SPLITS, Dataset, Split, column_of
from fer_models.errors import DataError, InputError
from fer_models.faces.align import Portrait
from fer_models.faces.detect import shared_detector
from fer_models.faces.read import read_image
from fer_models.labels import ALL
from fer_models.storage import terminal_text

READY_CUT = 128  # a picture no larger than this is taken to be a face and nothing else

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Item:
    path: Path
    label: str
    split: str
    subject: str = ""
    frame: np.ndarray | None = None  # where `path` is a clip
    first_frame: Path | None = None  # the neutral start of its sequence


def plain_name(path: Path) -> str:
    """A picture's name without what repackaging changes: its format, letter case and punctuation."""
    return re.sub(r"[\W_]+", ".", path.stem.lower()).removesuffix(".aligned")


def once_each(items: Iterable[Item]) -> list[Item]:
    """A public dataset's pictures in name order. Downloads often hold it twice; the copies must then agree."""
    kept: dict[str, Item] = {}
    for item in items:
        first = kept.setdefault(plain_name(item.path), item)
        if first is not item and (first.label != item.label or not filecmp.cmp(first.path, item.path, shallow=False)):
            raise DataError(f"{first.path} and {item.path} are different versions of one picture. Give one's folder.")
    return [kept[name] for name in sorted(kept)]


def main_face(rgb: np.ndarray) -> Portrait | None:
    """A picture's largest face."""
    if max(rgb.shape[:2]) <= READY_CUT:
        return Portrait.whole(rgb)
    faces = shared_detector(None).detect(rgb)
    return Portrait.around(rgb, max(faces, key=lambda face: face.size)) if faces else None


def build(name: str, items: Iterable[Item], cropped: bool = False) -> Dataset:
    """Read and group the items. With `cropped`, every picture is ready cut, whatever its size."""
    first_face = cache(lambda path: main_face(read_image(path)))
    rows, faces, starts, faceless, unreadable = [], [], [], [], []
    for item in tqdm(items, desc=f"Reading {name}", unit=" pictures", delay=2, disable=None):
        try:
            rgb = read_image(item.path if item.frame is None else item.frame)
            start = first_face(item.first_frame) if item.first_frame else None
        except InputError as error:
            unreadable.append(str(error))
            log.warning("Left out: %s", terminal_text(str(error)))
            continue
        if (face := Portrait.whole(rgb) if cropped else main_face(rgb)) is None:
            faceless.append(str(item.path))
            continue
        hashes = _hashed(item.path.read_bytes()), _hashed(plain_name(item.path).encode())
        rows.append((item.label, item.split, item.subject, *hashes))
        faces.append(face)
        starts.append(start)
    if faceless:
        log.warning("Left out, since no face was found (%d): %s", len(faceless), terminal_text(some(faceless)))
    if not rows:
        raise DataError(f"No pictures of faces were found for {name}.")

    classes, splits, subjects, files, names = map(np.array, zip(*rows, strict=True))
    present = set(classes.tolist())
    labels = (*(label for label in ALL if label in present), *sorted(present.difference(ALL), key=str.casefold))
    extra = {"files": files, "names": names}
    if all(subjects):
        extra["subjects"] = np.unique(subjects, return_inverse=True)[1]
    if all(starts):
        extra["first_frames"] = column_of(starts)
    whole = Split(column_of(faces), np.array([labels.index(label) for label in classes.tolist()]), extra)
    parts = {split: whole.take(splits == split) for split in SPLITS if split in splits}
    return Dataset(name, labels, parts, tuple(faceless), tuple(unreadable))


def _hashed(content: bytes) -> np.ndarray:
    return np.frombuffer(hashlib.sha256(content).digest(), np.uint8)


def some(names: Sequence[object], most: int = 10) -> str:
    """The start of a list, for a message."""
    return ", ".join(map(str, names[:most])) + (f" and {len(names) - most:,} more" if len(names) > most else "")
