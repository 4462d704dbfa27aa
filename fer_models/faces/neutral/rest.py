"""Where a face's points would be at rest. Lengths are in the head's own frame."""

from collections.abc import Mapping

import numpy as np

from fer_models.faces import points as at
from fer_models.faces.neutral.maps import Maps
from fer_models.faces.neutral.shape import (
    BROWS,
    CORNERS,
    LOWER_INNER,
    LOWER_OUTER,
    NOSE,
    SKULL,
    UPPER_INNER,
    UPPER_OUTER,
    Head,
    fitted,
    opening,
)

EYES = np.r_[at.LEFT_EYE, at.RIGHT_EYE]
UPPER_FACE = np.r_[*BROWS, EYES, at.LEFT_CHEEK[2], at.RIGHT_CHEEK[2], at.MIDDLE[0]]
LOWER_FACE = np.setdiff1d(np.arange(at.COUNT), UPPER_FACE)
JAW, JAW_FOLLOWS = np.r_[at.OUTLINE[9:28], at.MIDDLE[5]], np.r_[0.7 * np.hanning(21)[1:-1] ** 0.7, 0.85]
BROW_TRAVEL, LID_TRAVEL = 0.09, 0.024  # at most; a lid that moved further would squash the iris
# The mesh hardly shows a brow's slope. This is how far each expression has raised its inner end.
INNER_BROW = {"angry": -0.03, "disgust": -0.02, "fear": 0.025, "sad": 0.02}
STARING = "fear", "surprise"  # in which it is the upper lids that have opened the eyes, though the mesh shares that out
# The wave in a line of lips, which a mean of many smooths away.
BOW = 0.003 * np.array([0, 0.6, 0.2, -1, 0.8, -1, 0.2, 0.6, 0])


def relaxing(
    head: Head, shares: Mapping[str, float], left_over: Mapping[str, float], framed: float, maps: Maps
) -> np.ndarray:
    """The move of each point, in the mesh's own x and y, that takes out this mix of expressions.

    What is `left_over` after a first try moves the eyes, the brows and the mouth's corners further.
    On a face that is `framed` by glasses, the points near them move less.
    """
    shape, usual, moves = head.shape, fitted()["usual"], _by_expression(head.shape, maps)
    move, more = (np.tensordot([mix.get(name, 0) for name in maps.names], moves, 1) for mix in (shares, left_over))
    move[UPPER_FACE] = (move + 1.5 * more)[UPPER_FACE] * (1 - 0.7 * framed)
    for part, most in ((np.r_[BROWS], BROW_TRAVEL), (EYES, LID_TRAVEL)):
        move[part] /= np.hypot(1, np.abs(move[part, 1]).max() / most)

    # The fit draws every face towards the usual one, which would narrow a wide mouth or nose too far.
    narrowing = max(0.01, np.subtract(*move[CORNERS, 0]) / np.ptp(shape[CORNERS, 0]))
    move[LOWER_FACE, 0] *= min(0.9, np.clip(0.08 + opening(shape), 0.08, 0.19) / narrowing)
    move[NOSE] *= 0.7
    move[SKULL] = 0
    move = _lips_together(shape, shape + move) - shape

    # A beard hides the true corners, and an error in the head's pitch bends the lips into a smile or a pout.
    droop = 0.045 * left_over.get("happy", 0) ** 2 - 0.02 * left_over.get("sad", 0)
    from_corner = np.linalg.norm(np.abs(usual[:, :2]) - (0.4, 0.7), axis=1)
    move[:, 1] += droop * np.exp(-0.5 * (from_corner / 0.15) ** 2)
    # FER2013's pictures cut off a dropped chin, so the fit underrates its travel. It follows the lower lip.
    move[JAW, 1] = min(0, move[LOWER_OUTER[3:6], 1].mean()) * JAW_FOLLOWS
    return (move @ head.turn * head.unit)[:, :2]


def _by_expression(shape: np.ndarray, maps: Maps) -> np.ndarray:
    """For each expression, the move that would relax this shape if that were its expression."""
    moves = maps.moves(shape - fitted()["usual"])
    raised, inwards = [INNER_BROW.get(name, 0) for name in maps.names], np.linspace(0, 1, 5) ** 2
    # The mesh shows about half of a brow's travel.
    for brow in BROWS:
        moves[:, brow] = moves[:, brow] + moves[:, brow[::-1]]
        moves[:, brow, 1] += np.outer(raised, np.r_[inwards, inwards[::-1]])
    for name, move in zip(maps.names, moves, strict=True):
        if name == "happy":  # what the mesh shows of the brows in a smile is not travel at all
            move[np.r_[BROWS]] = 0
        for eye in (at.LEFT_EYE, at.RIGHT_EYE) if name in STARING else ():
            lids, upper, lower = move[:, 1], eye[1:4], eye[:4:-1]
            lids[upper], lids[eye[[0, 4]]], lids[lower] = (lids[upper] - lids[lower]).clip(0), 0, 0
    return moves


def _lips_together(before: np.ndarray, shape: np.ndarray) -> np.ndarray:
    """Close what gap is left in `shape`, along a line of the usual curve."""
    whole, usual = (np.r_[of[CORNERS], (of[UPPER_INNER] + of[LOWER_INNER]) / 2] for of in (shape, fitted()["usual"]))
    # A little flatter, since lips that were stretched look downturned sooner.
    line = (usual - usual.mean(0)) * (np.ptp(whole[:, 0]) / np.ptp(usual[:, 0]), 0.6, 1) + whole.mean(0)
    line[2:, 1] += BOW
    line[:, [0, 2]] = (line + whole)[:, [0, 2]] / 2
    closed = shape.copy()
    closed[CORNERS] = line[:2]
    closed[at.INNER_LIPS[[0, 10]]] += line[:2] - shape[CORNERS]
    for inner, outer, most in ((UPPER_INNER, UPPER_OUTER, 0.45), (LOWER_INNER, LOWER_OUTER, 0.15)):
        lip, was = shape[outer] - shape[inner], before[outer] - before[inner]
        growth = (lip - was)[:, 1]  # a lip that grows by more than the share `most` looks swollen
        excess = growth[3:6].mean() / was[3:6, 1].mean() / (most * np.clip(0.4 + 6 * opening(before), 0.4, 1))
        lip[:, 1] = was[:, 1] + growth / max(1, excess)
        closed[inner], closed[outer] = line[2:], line[2:] + lip
    return closed
