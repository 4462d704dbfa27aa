"""Heat maps from forward passes: hide one part of the face at a time, and see how far the class's odds fall."""

from collections.abc import Callable

import numpy as np


def heat_map(
    network: Callable[[np.ndarray], np.ndarray], crop: np.ndarray, index: int | None, macs: int
) -> tuple[int, np.ndarray]:
    """(size, size) in 0..1, for the class at `index`. A network of more `macs` gets fewer, larger patches."""
    size, n = len(crop), 4 if macs > 1e8 else 5
    places = (np.arange(size) + 0.5) / size
    centres = np.linspace(0.2, 0.8, n)
    bumps = np.exp(-(((places - centres[:, None]) / (0.6 / n)) ** 2))
    masks = np.float32(bumps[:, None, :, None] * bumps[None, :, None, :]).reshape(-1, size, size)
    cover = np.minimum(1, 2 * masks).reshape(-1, size, size, *[1] * (crop.ndim - 2))
    hidden = (crop + cover * (crop.mean((0, 1)) - crop)).round().astype(np.uint8)
    rows = network(np.concatenate([crop[None], hidden])) + 1e-12
    index = int(rows[0].argmax()) if index is None else index
    odds = np.log(rows[:, index] / np.delete(rows, index, 1).sum(1))
    heat = np.tensordot(odds[0] - odds[1:], masks, 1).clip(0)
    return index, heat / max(heat.max(), 1e-12)
