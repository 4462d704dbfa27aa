"""Ours: before-and-after pairs, from faces that the mesh warps to rest.

The adversarial terms alone leave a generator at the identity. Pairs show it what to change. How each expression moves
the mesh is learned here from the training faces' own labels.
"""

import time
from collections.abc import Sequence
from itertools import chain, zip_longest

import cv2
import numpy as np
import torch
from torch import Tensor

from fer_models.checkpoints.spec import Spec
from fer_models.faces.detection import TRUSTED, Detection
from fer_models.faces.mesh import Mesher
from fer_models.faces.neutral import objection
from fer_models.faces.neutral.maps import Maps
from fer_models.faces.neutral.paint import paint
from fer_models.faces.neutral.plan import Plan
from fer_models.faces.neutral.shape import Head, fitted

MARGIN = 8  # pixels added around a crop, which may cut off the chin


def _framed(image: Tensor) -> np.ndarray:
    grey = (255 * image[0]).round().byte().cpu().numpy()
    return cv2.cvtColor(np.pad(grey, MARGIN, "edge"), cv2.COLOR_GRAY2RGB)


def _mesh(mesher: Mesher, rgb: np.ndarray) -> np.ndarray | None:
    """Of a face that can be warped well."""
    side, usual = Spec.size * Spec.alignment.face, Spec.alignment
    corner = MARGIN + Spec.size * np.array([usual.x, usual.y]) - side / 2
    face = mesher.settle(rgb, Detection(np.r_[corner, side, side]))
    return (
        face.mesh if face and face.mesh is not None and face.score > TRUSTED and not objection(face.mesh, rgb) else None
    )


def _maps(meshes: list[np.ndarray], names: np.ndarray) -> Maps:
    usual, resting = fitted()["usual"], names == "neutral"
    shapes = np.array([Head.of(mesh, usual).shape - usual for mesh in meshes])
    return Maps.fit(shapes, resting, ~resting, {name: names == name for name in np.unique(names[~resting])})


def at_rest(images: Tensor, targets: Tensor, labels: Sequence[str], most: int, seconds: float) -> tuple[Tensor, Tensor]:
    """Each face at rest, and whether it is. The `most` of each class are tried, for no more than these seconds."""
    started, mesher = time.perf_counter(), Mesher()
    by_class = [(targets == k).nonzero()[:most, 0].tolist() for k in range(len(labels))]
    meshes: dict[int, np.ndarray] = {}
    for row in chain.from_iterable(zip_longest(*by_class)):
        if time.perf_counter() - started > seconds / 8:
            break
        if row is not None and (mesh := _mesh(mesher, _framed(images[row]))) is not None:
            meshes[row] = mesh

    rested, done = images.clone(), torch.zeros_like(targets, dtype=torch.bool)
    names = np.array(labels)[targets[list(meshes)].cpu().numpy()]
    if not 0 < (names == "neutral").sum() < len(names):
        return rested, done
    maps = _maps(list(meshes.values()), names)
    for (row, mesh), name in zip(meshes.items(), names, strict=True):
        if name != "neutral" and time.perf_counter() - started < seconds:
            rgb = _framed(images[row])
            plan = Plan(rgb, np.eye(2, 3), mesh, {"neutral": 0, name: 1}, maps)
            drawing = plan.draw(1, {})
            paint(rgb, plan.to_view, drawing.field, drawing.change, drawing.rgb)
            rested[row, 0], done[row] = torch.tensor(rgb[MARGIN:-MARGIN, MARGIN:-MARGIN, 0]) / 255, True
    return rested, done
