"""Where each pixel of the relaxed face comes from.

One smooth field carries the mesh's points, but it is cut between the lips. The two sides of the cut slide freely, so
the lower lip covers the teeth and nothing is squashed. Positions are in the view's pixels.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from fer_models.faces import points as at
from fer_models.faces.neutral import blas, spline
from fer_models.faces.neutral.shape import CORNERS, LOWER_INNER, UPPER_INNER
from fer_models.faces.neutral.view import UNIT, depth_in, edge, hull, pixel_grid, ramp

STEP = 4  # the field is worked out at every so many pixels
STILL = 0.15, 0.6  # a move of less than this is not made, so that those pixels stay exactly as they are
MARGIN = 0.16 * UNIT  # around the face, in which the movement dies away


@dataclass(frozen=True)
class Flow:
    """Pictures of the view's size."""

    upper: np.ndarray  # how far away, in x and y, each pixel is fetched from if it is above the lower lip
    lower: np.ndarray  # and if it is not
    depth: np.ndarray  # how far below the lower lip's upper edge it is
    usual: np.ndarray  # where it lies on the usual face, in the head's frame


def border(before: np.ndarray, move: np.ndarray) -> np.ndarray:
    """A ring of points, outside which nothing changes. It is wider where the outline moves further."""
    room = np.full(len(before), MARGIN)
    room[at.OUTLINE] += 1.2 * np.linalg.norm(move[at.OUTLINE], axis=1)
    angles = np.linspace(0, 2 * np.pi, 32, endpoint=False)
    ring = hull((before[:, None] + room[:, None, None] * np.c_[np.cos(angles), np.sin(angles)]).reshape(-1, 2))
    ring = np.r_[ring, ring[:1]]
    run = np.r_[0, np.linalg.norm(np.diff(ring, axis=0), axis=1).cumsum()]
    return np.column_stack([np.interp(np.linspace(0, run[-1], 40, endpoint=False), run, side) for side in ring.T])


@blas.one_thread()
def flow(before: np.ndarray, after: np.ndarray, usual: np.ndarray, ring: np.ndarray, size: tuple[int, int]) -> Flow:
    """From the points `before` to those `after`, with the `ring` held still."""
    rim = hull(after)  # a turned face hides the far side of its outline behind the cheek
    hidden = [k for k in at.OUTLINE if cv2.pointPolygonTest(rim, after[k].tolist(), True) > 0.04 * UNIT]
    seen = np.setdiff1d(np.arange(at.COUNT), np.r_[hidden, at.INNER_LIPS[[0, 10]]].astype(int))
    below = after[:, 1] > edge(after, UPPER_INNER, after[:, 0])
    below[UPPER_INNER], below[LOWER_INNER] = False, True
    knots, below = np.r_[after[seen], ring], np.r_[below[seen], ring[:, 1] > after[CORNERS, 1].mean()]
    knots = np.where(below[:, None], _lifted(knots, after, True), _lifted(knots, after, False))
    moves = spline.fit(knots, np.r_[(before - after)[seen], 0 * ring])
    places = np.insert(spline.fit(knots[: len(seen)], usual[seen, :2]), [len(seen)] * len(ring), 0, axis=0)

    grid = STEP * (pixel_grid(size[0] // STEP, size[1] // STEP) + 0.5)
    lips, sheets = after[at.INNER_LIPS, 1], []
    for lower, needed in enumerate((grid[..., 1] < lips.max() + 4 * STEP, grid[..., 1] > lips.min() - 4 * STEP)):
        sheet = np.zeros((*needed.shape, 4), np.float32)
        lifted = _lifted(grid[needed], after, bool(lower)).astype(np.float32)
        sheet[needed] = spline.terms(lifted, knots) @ np.c_[moves, places].astype(np.float32)
        sheet[..., :2] *= ramp(np.hypot(sheet[..., 0], sheet[..., 1]), *STILL)[..., None]
        sheets.append(sheet)
    fade = cv2.merge([ramp(depth_in(ring, size), 1, MARGIN / 2)] * 2)
    x, y = (np.arange(side, dtype=np.float32) + 0.5 for side in size)
    under = grid[..., 1] > edge(after, LOWER_INNER, grid[0, :, 0])
    return Flow(
        cv2.resize(sheets[0][..., :2], size) * fade,
        cv2.resize(sheets[1][..., :2], size) * fade,
        y[:, None] - edge(after, LOWER_INNER, x),
        cv2.resize(np.where(under[..., None], sheets[1], sheets[0])[..., 2:], size),
    )


def _lifted(places: np.ndarray, points: np.ndarray, below: bool) -> np.ndarray:
    """With a third coordinate that parts the two sides of the cut, as a crack in a plate opens."""
    left, right = points[CORNERS, 0]
    half, side = max(1, right - left) / 2, 1 if below else -1
    away = side * (places[:, 1] - edge(points, LOWER_INNER if below else UPPER_INNER, places[:, 0]))
    z = (places[:, 0] - left - half + 1j * away.clip(0)) / half
    return np.column_stack([places - UNIT, 0.7 * side * half * (np.sqrt(1 - z * z).real - z.imag)]) / UNIT
