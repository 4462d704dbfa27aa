"""For each expression, a linear map from a face's shape to the move that relaxes it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from fer_models.faces.neutral.shape import EXPRESSIONS, fitted
from fer_models.faces.points import mirrored

DIRECTIONS = 40  # of the shapes' principal components
NOISE = 0.02  # allowed for along each of them
SPECIFIC = 150  # faces at which an expression's own spread counts as much as that of all expressions


@dataclass(frozen=True)
class Maps:
    names: Sequence[str]
    basis: np.ndarray
    relax: np.ndarray

    @staticmethod
    def shipped() -> "Maps":
        return Maps(EXPRESSIONS, fitted()["basis"], fitted()["relax"])

    @staticmethod
    def fit(
        shapes: np.ndarray, resting: np.ndarray, expressive: np.ndarray, showing: Mapping[str, np.ndarray]
    ) -> "Maps":
        """From shapes less the usual one, each weighted by how far it is at rest, is not, and shows each expression.

        Resting faces vary by person and pose. What an expression's faces vary by beyond that is the expression, and the
        map is the Wiener filter that takes it out.
        """
        flat = np.r_[shapes, mirrored(shapes)].reshape(2 * len(shapes), -1)
        basis = np.linalg.eigh(flat.T @ flat)[1].T[::-1][:DIRECTIONS]
        known = flat @ basis.T

        def moments(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            weights = np.tile(weights, 2)
            return np.average(known, 0, weights), np.cov(known.T, aweights=weights) + NOISE**2 * np.eye(DIRECTIONS)

        rest, spread = moments(resting)
        root, maps = np.linalg.cholesky(spread), []
        whiten, general = np.linalg.inv(root), moments(expressive)[1]
        for weights in showing.values():
            mean, own = moments(weights)
            own += (general - own) * SPECIFIC / (SPECIFIC + 2 * weights.sum())
            ratios, ways = np.linalg.eigh(whiten @ own @ whiten.T)
            expression = root @ ways * (1 - 1 / ratios.clip(1)) @ ways.T @ whiten
            maps.append(np.column_stack([-expression, expression @ mean + rest - mean]))
        return Maps(list(showing), basis, np.array(maps))

    def moves(self, shape: np.ndarray) -> np.ndarray:
        """For each expression, the move that would relax this shape, less the usual one."""
        known = np.append(self.basis @ shape.ravel(), 1)
        return (self.relax @ known @ self.basis).reshape(len(self.names), -1, 3)
