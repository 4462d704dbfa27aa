"""A smooth function through scattered points: multiquadrics, which overshoot less than a thin plate, and a plane."""

import numpy as np

ROUNDING, SLACK = 0.06, 0.002  # for places whose unit is the distance between the outer eye corners


def fit(knots: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Weights for which `terms(knots, knots) @ weights` is about `values`."""
    own = terms(knots, knots)
    system = np.r_[own - SLACK * np.eye(*own.shape), np.c_[own[:, -3:].T, np.zeros((3, 3))]]
    return np.linalg.solve(system, np.pad(values, ((0, 3), (0, 0))))


def terms(places: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """A row for each place, of its type. The plane spans the first two coordinates."""
    ones = np.ones_like(places[:, 0])
    far = np.c_[-2 * knots, np.ones(len(knots)), (knots**2).sum(1) + ROUNDING**2].astype(places.dtype)
    squares = np.c_[places, (places**2).sum(1), ones] @ far.T
    return np.column_stack([np.sqrt(squares, out=squares), places[:, :2], ones])
