"""The faces that `scripts/label_meshes.py` labelled."""

from dataclasses import dataclass
from pathlib import Path
from zipfile import BadZipFile

import cv2
import numpy as np
import torch

from fer_models.checkpoints.spec import Alignment, as_input
from fer_models.data.registry import load_dataset
from fer_models.errors import DataError
from fer_models.faces import points
from fer_models.faces.detection import Detection
from fer_models.training.loop import Batch

HELD_OUT = 5  # every fifth person of the London Set
LONDON_SIDE = 150  # at which its faces are about as large as in the network's window


@dataclass(frozen=True)
class Labelled:
    fer: Batch
    london: Batch


def read(path: Path, device: torch.device) -> tuple[Labelled, Labelled]:
    """For training, and for validation: PublicTest, and people of the London Set who are not trained on."""
    try:
        with np.load(path) as file:
            people, training = file["london_people"], file["fer_training"]
            grey = [cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY) for rgb in file["london"]]
            small = np.array([cv2.resize(p, (LONDON_SIDE,) * 2, interpolation=cv2.INTER_AREA) for p in grey])
            fer, london = _columns(file["fer"], file["fer_meshes"]), _columns(small, file["london_meshes"])
    except (OSError, ValueError, KeyError, TypeError, EOFError, BadZipFile) as error:
        raise DataError(f"{path} is not a file that scripts/label_meshes.py wrote: {error}") from error
    held, kept = np.isin(people, np.unique(people)[::HELD_OUT]), training.copy()
    # FER2013 has a few pictures of other things, for which FER+ has hardly a vote.
    kept[training] = load_dataset("ferplus").split("train").extra["votes"].sum(1) > 2

    def take(columns: dict[str, np.ndarray], rows: np.ndarray) -> Batch:
        return {name: torch.tensor(column[rows], device=device) for name, column in columns.items()}

    return Labelled(take(fer, kept), take(london, ~held)), Labelled(take(fer, ~training), take(london, held))


def _columns(pictures: np.ndarray, meshes: np.ndarray) -> dict[str, np.ndarray]:
    """Places are in a frame that spans -1 to 1. A face with no mesh is taken to be framed as usual."""
    usual, meshes = Alignment(), 2 * meshes[:, points.IN_MEDIAPIPE] - (1, 1, 0)
    meshed = np.isfinite(meshes).all((1, 2))
    frames = np.tile([2 * usual.x - 1, 2 * usual.y - 1, 2 * usual.face, 0], (len(meshes), 1))
    for row in np.flatnonzero(meshed):
        face = Detection.of_mesh(meshes[row], 1)
        frames[row] = *face.centre, face.size, face.tilt
    meshes[..., 2] -= meshes[..., 2].mean(1, keepdims=True)
    meshes, frames = np.nan_to_num(meshes).astype(np.float32), frames.astype(np.float32)
    return {"images": as_input(pictures), "meshes": meshes, "meshed": meshed, "frames": frames}
