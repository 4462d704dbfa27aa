"""Does a drawing show a closed mouth? Where the mesh missed the lips, or something hides them, it does not."""

import numpy as np

from fer_models.faces import points as at
from fer_models.faces.neutral.shape import EYE_CORNERS, fitted
from fer_models.faces.neutral.view import blur, grey, pixel_grid, sampled, to_light

PATCH = 0.04 * pixel_grid(21, 13) + (-0.4, 0.56)  # around the mouth, in the head's frame
GAP_COUNTS, ODDEST = 60, -9  # in log odds of an open or misplaced mouth against a resting one
OPEN = 0.2  # a gap that no full lips explain
_HELD = np.r_[at.OUTER_LIPS, EYE_CORNERS[[0, 2]]]


def patch(plain: np.ndarray, mesh: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """The log brightness around the mouth, at a standard level and contrast, and then a one."""
    placing = np.linalg.lstsq(np.c_[usual[_HELD, :2], np.ones(len(_HELD))], mesh[_HELD, :2])[0]
    values = sampled(plain, PATCH @ placing[:2] + placing[2] - 0.5).ravel()
    return np.concatenate([(values - values.mean()) / (values.std() + 0.05), np.ones(1)])


def closed_cleanly(rgb: np.ndarray, mesh: np.ndarray, gap: float) -> bool:
    """By the view's pixels, and by the `gap` that a fresh mesh sees between its lips.

    Neither is enough alone: a mesh can take full lips for parted ones, or miss the same teeth twice.
    """
    seen = patch(blur(grey(to_light(rgb)), 1.8), mesh, fitted()["usual"])
    return gap < OPEN and bool(seen @ fitted()["oddness"] @ seen + GAP_COUNTS * gap < ODDEST)
