"""Where a face's points would be at rest.

Shapes are worked on in the head's own frame: seen from the front, with the outer eye corners one unit apart and the
origin between them. x runs right, y down and z away.
"""

from collections.abc import Mapping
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
UPPER_FACE = np.r_[*BROWS, at.LEFT_EYE, at.RIGHT_EYE, at.LEFT_CHEEK[2], at.RIGHT_CHEEK[2], at.MIDDLE[0]]
LOWER_FACE = np.setdiff1d(np.arange(at.COUNT), UPPER_FACE)
JAW, JAW_FOLLOWS = np.r_[at.OUTLINE[9:28], at.MIDDLE[5]], np.r_[0.7 * np.hanning(21)[1:-1] ** 0.7, 0.85]
BROW_TRAVEL, LID_TRAVEL = 0.07, 0.02  # at most; a lid that moved further would squash the iris
# The wave in a line of lips, which a mean of many smooths away.
BOW = 0.003 * np.array([0, 0.6, 0.2, -1, 0.8, -1, 0.2, 0.6, 0])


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

    def relaxing(self, shares: Mapping[str, float], left_over: Mapping[str, float], framed: float) -> np.ndarray:
        """The move of each point, in the mesh's own x and y, that takes out this mix of expressions.

        What is `left_over` after a first try moves the eyes, the brows and the mouth's corners a little further.
        On a face that is `framed` by glasses, the points near them move less.
        """
        model = fitted()
        known = np.append(model["basis"] @ (self.shape - model["usual"]).ravel(), 1)
        moves = (model["relax"] @ known @ model["basis"]).reshape(len(EXPRESSIONS), -1, 3)
        # The mesh shows about half of a brow's travel. What it shows of it in a smile is not travel at all.
        for brow in BROWS:
            moves[:, brow] = moves[:, brow] + moves[:, brow[::-1]]
            moves[EXPRESSIONS.index("happy"), brow] = 0
        move, more = (np.tensordot([mix.get(name, 0) for name in EXPRESSIONS], moves, 1) for mix in (shares, left_over))
        move[UPPER_FACE] = (move + 0.4 * more)[UPPER_FACE] * (1 - 0.7 * framed)
        # The fit draws every face towards the usual one, which would narrow a wide mouth or nose too far.
        narrowing = max(0.01, np.subtract(*move[CORNERS, 0]) / np.ptp(self.shape[CORNERS, 0]))
        move[LOWER_FACE, 0] *= min(0.9, (0.1 + 1.2 * opening(self.shape)) / narrowing)
        move[NOSE] *= 0.7
        for part, most in ((np.r_[BROWS], BROW_TRAVEL), (np.r_[at.LEFT_EYE, at.RIGHT_EYE], LID_TRAVEL)):
            move[part] /= np.hypot(1, np.abs(move[part, 1]).max() / most)
        move[SKULL] = 0

        move = _lips_together(self.shape + move, model["usual"]) - self.shape
        # A beard hides the true corners, and an error in the head's pitch bends the lips into a smile or a pout.
        droop = 0.045 * left_over.get("happy", 0) ** 2 - 0.02 * left_over.get("sad", 0)
        move[:, 1] += droop * _at_corners(model["usual"])
        # FER2013's pictures cut off a dropped chin, so the fit underrates its travel. It follows the lower lip.
        move[JAW, 1] = min(0, move[LOWER_OUTER[3:6], 1].mean()) * JAW_FOLLOWS
        return (move @ self.turn * self.unit)[:, :2]


def opening(shape: np.ndarray) -> float:
    """How far the lips are apart."""
    return float((shape[LOWER_INNER] - shape[UPPER_INNER])[3:6, 1].mean())


def _at_corners(usual: np.ndarray) -> np.ndarray:
    """For each point, how much of a move of the mouth's corners it shares."""
    apart = np.linalg.norm(np.abs(usual[:, :2]) - (0.4, usual[CORNERS[1], 1] - 0.05), axis=1)
    return np.exp(-0.5 * (apart / 0.15) ** 2)


def _lips_together(shape: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """Close what gap is left, along a line of the usual curve."""
    seam, usual_seam = ((points[UPPER_INNER] + points[LOWER_INNER]) / 2 for points in (shape, usual))
    whole, usual_whole = np.r_[shape[CORNERS], seam], np.r_[usual[CORNERS], usual_seam]
    line = usual_whole - usual_whole.mean(0)
    line[:, 0] *= np.ptp(whole[:, 0]) / np.ptp(line[:, 0])
    line[:, 1] *= 0.6  # flatter, since a lip that was stretched looks downturned sooner
    line += whole.mean(0)
    line[2:, 1] += BOW
    line[:, [0, 2]] = (line + whole)[:, [0, 2]] / 2
    closed = shape.copy()
    closed[CORNERS] = line[:2]
    closed[at.INNER_LIPS[[0, 10]]] += line[:2] - shape[CORNERS]
    for inner, outer in ((UPPER_INNER, UPPER_OUTER), (LOWER_INNER, LOWER_OUTER)):
        closed[outer] += line[2:] - shape[inner]
        closed[inner] = line[2:]
    return closed
