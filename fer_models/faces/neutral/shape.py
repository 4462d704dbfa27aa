"""A face's shape, apart from its place and pose.

Shapes are worked on in the head's own frame: seen from the front, with the outer eye corners one unit apart and the
origin between them. x runs right, y down and z away.
"""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

from fer_models.faces import points as at

FITTED = Path(__file__).parents[2] / "weights" / "neutraliser.safetensors"
EXPRESSIONS = ("angry", "disgust", "fear", "happy", "sad", "surprise", "contempt")

EYE_CORNERS = np.r_[at.LEFT_EYE[[0, 4]], at.RIGHT_EYE[[0, 4]]]
SKULL = np.r_[at.OUTLINE[:9], at.OUTLINE[-8:], EYE_CORNERS, at.MIDDLE[1:4]]  # no expression moves these
# Each runs from left to right, between the mouth's corners.
CORNERS = at.OUTER_LIPS[[0, 10]]
UPPER_OUTER, LOWER_OUTER = at.OUTER_LIPS[1:10], at.OUTER_LIPS[:10:-1]
UPPER_INNER, LOWER_INNER = at.INNER_LIPS[1:10], at.INNER_LIPS[:10:-1]
BROWS = at.LEFT_BROW, at.RIGHT_BROW
NOSE = np.r_[at.MIDDLE[2:5], at.LEFT_CHEEK[:2], at.RIGHT_CHEEK[:2]]


@cache
def fitted() -> dict[str, np.ndarray]:
    """What scripts/fit_neutraliser.py wrote."""
    return load_file(FITTED)


@dataclass(frozen=True)
class Head:
    shape: np.ndarray  # (128, 3), in the head's own frame
    turn: np.ndarray  # 3×3, from that frame to the photo's
    unit: float  # in the photo's pixels

    @staticmethod
    def of(mesh: np.ndarray, usual: np.ndarray) -> "Head":
        """By laying the skull on that of the `usual` shape."""
        own, wanted = (points[SKULL] - points[SKULL].mean(0) for points in (mesh, usual))
        left, sizes, right = np.linalg.svd(wanted.T @ own)
        left[:, 2] *= np.linalg.det(left @ right)
        turn, unit = left @ right, sizes.sum() / (wanted**2).sum()
        return Head((mesh - mesh[SKULL].mean(0)) @ turn.T / unit + usual[SKULL].mean(0), turn, float(unit))

    @property
    def aside(self) -> float:
        """Degrees by which it faces away from the camera."""
        return float(np.degrees(np.arccos(self.turn[2, 2].clip(-1, 1))))


def opening(shape: np.ndarray) -> float:
    """How far the lips are apart."""
    return float((shape[LOWER_INNER] - shape[UPPER_INNER])[3:6, 1].mean())
