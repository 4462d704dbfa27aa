"""A benchmark's test pictures as files, for a model that `evaluate` can't run."""

import io
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

from fer_models.checkpoints.spec import Spec
from fer_models.errors import DataError
from fer_models.faces.align import Portrait, cut_faces
from fer_models.storage import write_bytes, writing_folder
from leaderboard.benchmarks import Benchmark


def export_pictures(benchmark: Benchmark, folder: Path) -> None:
    """Write ID.png for each id, at the face's own resolution and without its label."""
    test, pinned, _ = benchmark.load()
    if not pinned:
        raise DataError(
            f"Your {benchmark.dataset} is not the board's copy, so its pictures don't have the board's ids."
        )
    if test.cut_to:
        raise DataError(f"{benchmark.dataset} was kept as small crops. Run: fer-zoo data add {benchmark.dataset} PATH")
    with writing_folder(folder, drop=["[0-9]" * digits + ".png" for digits in range(1, 5)]) as new:
        for id_, face in enumerate(test.crops):
            content = io.BytesIO()
            Image.fromarray(_picture(face)).save(content, "PNG", compress_level=1)
            write_bytes(new / f"{id_}.png", content.getvalue())


def _picture(face: Portrait | np.ndarray) -> np.ndarray:
    if isinstance(face, np.ndarray):
        return face
    if face.frame is None:
        return face.pixels
    usual = Spec(channels=1 if face.pixels.ndim == 2 else 3)
    scale = np.hypot(*face.transform(usual)[0, :2])
    return cut_faces(face, replace(usual, size=round(usual.size / scale)))[0]
