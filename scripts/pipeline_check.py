"""Does detecting and aligning cost accuracy? JAFFE's full frames, against the best fixed crop of them.

Usage: python scripts/pipeline_check.py JAFFE_FOLDER [MODEL]
"""

import sys
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from fer_models import DEFAULT_MODEL, Recognizer
from fer_models.data import jaffe
from fer_models.faces.read import read_image

if __name__ == "__main__":
    recognizer = Recognizer(sys.argv[2] if len(sys.argv) > 2 else DEFAULT_MODEL)
    items = jaffe.items(Path(sys.argv[1]))
    frames = [read_image(item.path) for item in items]

    def accuracy(crops: list[Any]) -> float:
        guesses = recognizer.predict_crops(crops)[:, :7].argmax(1)  # JAFFE has no contempt
        return 100 * float(np.mean([recognizer.labels[k] == i.label for k, i in zip(guesses, items, strict=True)]))

    whole = accuracy([recognizer.predict(frame)[0] for frame in frames])
    fixed = {
        (side, y): accuracy(
            [frame[y - side // 2 : y + side // 2, 128 - side // 2 : 128 + side // 2] for frame in frames]
        )
        for side, y in product((128, 144, 160, 176, 192), (136, 144, 152, 160))
    }
    side, y = max(fixed, key=fixed.__getitem__)
    print(f"Detected ({recognizer.detector.name}) and aligned: {whole:.1f}%")
    print(f"Best of {len(fixed)} fixed crops, {side} pixels centred on row {y}: {fixed[side, y]:.1f}%")
    print(f"Their median: {np.median(list(fixed.values())):.1f}%")
