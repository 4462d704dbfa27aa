"""Are the faces of upright photos found, with the same labels, when the photos are turned?

Usage: python scripts/roll_check.py FOLDER…
"""

import sys
from pathlib import Path

import numpy as np

from fer_models import Recognizer
from fer_models.faces.geometry import shrink, turned
from fer_models.faces.read import read_image
from fer_models.storage import pictures_under

if __name__ == "__main__":
    recognizer = Recognizer()
    photos = [shrink(read_image(path), 1024) for folder in sys.argv[1:] for path in pictures_under(Path(folder))]
    upright = [recognizer.predict(rgb) for rgb in photos]
    print(f"{sum(map(len, upright))} faces in {len(photos)} upright photos")
    for degrees in (45, 90, 180, 270):
        found = kept = others = 0
        for rgb, faces in zip(photos, upright, strict=True):
            view, transform = turned(rgb, degrees)
            seen = recognizer.predict(view)
            others += len(seen)
            for face in faces:
                nose = transform @ (*face.landmarks[2], 1)
                near = [other for other in seen if np.hypot(*nose - other.landmarks[2]) < 0.3 * max(face.box[2:])]
                found, kept = found + bool(near), kept + any(other.label == face.label for other in near)
        print(f"{degrees}°: {found} found, {kept} with the same label, {others - found} others")
