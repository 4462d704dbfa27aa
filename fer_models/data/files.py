"""Turning labelled picture files into a dataset, for every loader that reads such files."""

import hashlib
import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from tqdm import tqdm

from fer_models.data.dataset import SPLITS, Dataset, Split
from fer_models.errors import DataError, InputError
from fer_models.faces.align import cut, ready_cut, to_crop
from fer_models.faces.detect import shared_detector
from fer_models.faces.read import read_image
from fer_models.labels import ALL

READY_CUT = 128  # a picture no larger than this is taken to be a face and nothing else

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Item:
    path: Path
    label: str
    split: str
    subject: str = ""
    frame: np.ndarray | None = None  # where `path` is a clip


def main_face(rgb: np.ndarray) -> np.ndarray | None:
    """The crop of a picture's largest face."""
    if max(rgb.shape[:2]) <= READY_CUT:
        return ready_cut(rgb)
    faces = shared_detector(None).detect(rgb)
    return cut(rgb, to_crop(max(faces, key=lambda face: face.size))) if faces else None


def build(name: str, items: Iterable[Item], cropped: bool = False) -> Dataset:
    """Read, crop and group the items. With `cropped`, every picture is ready cut, whatever its size."""
    rows: list[tuple[np.ndarray, int, str, str, np.ndarray]] = []
    faceless: list[str] = []
    for item in tqdm(items, desc=f"Reading {name}", unit=" pictures", delay=2, disable=None):
        try:
            rgb = read_image(item.path if item.frame is None else item.frame)
        except InputError as error:
            raise DataError(str(error)) from error
        crop = ready_cut(rgb) if cropped else main_face(rgb)
        if crop is None:
            faceless.append(str(item.path))
            continue
        digest = np.frombuffer(hashlib.sha256(item.path.read_bytes()).digest(), np.uint8)
        rows.append((crop, ALL.index(item.label), item.split, item.subject, digest))
    if faceless:
        log.warning("Left out, since no face was found (%d): %s", len(faceless), some(faceless))
    if not rows:
        raise DataError(f"No pictures of faces were found for {name}.")

    crops, classes, splits, subjects, files = map(np.array, zip(*rows, strict=True))
    present, targets = np.unique(classes, return_inverse=True)
    extra = {"files": files} | ({"subjects": np.unique(subjects, return_inverse=True)[1]} if all(subjects) else {})
    whole = Split(crops, targets, extra)
    ordered = [split for split in SPLITS if split in splits]
    return Dataset(name, tuple(ALL[k] for k in present), {split: whole.take(splits == split) for split in ordered})


def some(names: Sequence[object], most: int = 10) -> str:
    """The start of a list, for a message."""
    return ", ".join(map(str, names[:most])) + (f" and {len(names) - most:,} more" if len(names) > most else "")
