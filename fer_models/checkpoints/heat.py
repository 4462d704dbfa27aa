"""Heat maps from forward passes: which parts of a face the model misses when hidden, and which are enough alone."""

from collections.abc import Callable, Sequence

import numpy as np

# Places are shares of the crop's side. A grid is its columns, its rows, its patches' radius and how many are retried.
FINE = (0.18, 0.34, 0.5, 0.66, 0.82), (0.2, 0.36, 0.52, 0.68, 0.84), 0.105, 6
COARSE = (0.28, 0.5, 0.72), (0.25, 0.42, 0.6, 0.77), 0.115, 3
MOST_MACS = 100e6  # for the fine grid
BANDS = 0.2, 0.38, 0.56, 0.76  # brow, eyes, cheeks and mouth
BAND_HEIGHT, BAND_WIDTH, BAND_WEIGHT = 0.1, 0.25, 0.3


def heat_map(
    network: Callable[[np.ndarray], np.ndarray], crop: np.ndarray, index: int | None, macs: int
) -> tuple[int, np.ndarray]:
    """The class, by default the verdict, and its map: (size, size) in 0..1. A costly network gets fewer passes."""
    (columns, rows, radius, retried), size = FINE if macs <= MOST_MACS else COARSE, len(crop)
    patches = _bumps(rows, radius, size)[:, None, :, None] * _bumps(columns, radius, size)[:, None]
    patches, bands = patches.reshape(-1, size, size), _bumps(BANDS, BAND_HEIGHT, size)[..., None]
    covers, windows = np.minimum(1, 2 * patches), np.minimum(1, 2 * bands)

    answers = network(np.concatenate([crop[None], _faded(crop, covers), _faded(crop, 1 - windows)]))
    index = int(answers[0].argmax()) if index is None else index
    whole, without, alone = np.split(answers[:, index], [1, 1 + len(patches)])
    falls = whole - without

    # Two parts that say the same cover for each other, so the runners-up are tried again with the strongest hidden.
    best, *others = np.argsort(-falls)[: 1 + retried]
    without_both = network(_faded(crop, np.maximum(covers[best], covers[others])))[:, index]
    falls[others] = (falls[others] + without[best] - without_both) / 2

    # On a plain expression no one patch is missed, and it is the bands that tell.
    heat = np.tensordot(falls.clip(0), patches, 1)
    heat += BAND_WEIGHT * np.tensordot((alone - alone.mean()).clip(0), bands * _bumps([0.5], BAND_WIDTH, size), 1)
    return index, heat / max(heat.max(), 1e-30)


def _bumps(centres: Sequence[float], radius: float, size: int) -> np.ndarray:
    """A bell curve along one side of the crop for each centre."""
    places = (np.arange(size) + 0.5) / size
    return np.exp(-(((places - np.array(centres)[:, None]) / radius) ** 2)).astype(np.float32)


def _faded(crop: np.ndarray, covers: np.ndarray) -> np.ndarray:
    """A copy of the crop for each cover, faded by that much to its mean colour."""
    covers = covers[..., None] if crop.ndim == 3 else covers
    return (crop + covers * (crop.mean((0, 1), np.float32) - crop) + 0.5).astype(np.uint8)
