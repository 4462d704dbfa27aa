"""Do the heat maps mean something? Hide their hottest fifth, and a random fifth, of FER2013 validation faces.

Usage: python scripts/heat_map_check.py [MODEL...]
"""

import sys

import numpy as np

from fer_models import Recognizer, list_models
from fer_models.data.registry import load_dataset

FACES = 200


def drops(recognizer: Recognizer, crops: np.ndarray) -> np.ndarray:
    """For each face, how far the verdict's probability falls with the hottest fifth hidden, and with a random one.

    The random fifth is the same shape, moved: scattered pixels would hide nothing that a blur can't restore.
    """
    random, rows = np.random.default_rng(0), []
    for face in map(recognizer.predict_cropped, crops):
        crop, hottest = face.crop, np.zeros(face.crop.shape[:2], bool)
        hottest.flat[np.argsort(-recognizer.explain(face).heat_map, axis=None)[: hottest.size // 5]] = True
        masks = hottest, np.roll(hottest, random.integers(0, len(crop), 2).tolist(), (0, 1))
        hidden = recognizer.predict_crops([np.where(mask.T, np.uint8(crop.mean()), crop.T).T for mask in masks])
        rows.append(face.probabilities[face.label] - hidden[:, recognizer.labels.index(face.label)])
    return np.array(rows)


if __name__ == "__main__":
    crops = load_dataset("fer2013").split("validation").crops[:FACES]
    print("| Checkpoint | Hottest fifth | Random fifth | Difference, with its 95% interval |\n|---|---|---|---|")
    for name in sys.argv[1:] or list_models(ready=True):
        fall = 100 * drops(Recognizer(name, threads=1), crops)
        gap = fall[:, 0] - fall[:, 1]
        margin = 1.96 * gap.std(ddof=1) / np.sqrt(len(gap))
        print(f"| `{name}` | {fall[:, 0].mean():.1f} | {fall[:, 1].mean():.1f} | {gap.mean():.1f} ± {margin:.1f} |")
