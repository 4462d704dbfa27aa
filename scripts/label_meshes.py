"""Label the mesh's and the neutraliser's training faces with MediaPipe. Run it in an environment of its own:

pip install mediapipe==0.10.14 "numpy<2"
python scripts/label_meshes.py fer2013.csv LONDON meshes.npz

LONDON is the folder that holds the London Set's neutral_front and smiling_front.
"""

import argparse
import csv
from collections.abc import Iterable
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

POINTS = 468
SHOWN = 192  # the side at which MediaPipe sees a FER2013 face
LONDON_SIDE = 450


def label(pictures: Iterable[np.ndarray], margin: int) -> np.ndarray:
    """x, y and depth of each point, in shares of the picture's side; NaN where no face is seen."""
    from mediapipe.python.solutions.face_mesh import FaceMesh  # type: ignore[import-not-found]

    meshes = []
    with FaceMesh(static_image_mode=True, refine_landmarks=True, min_detection_confidence=0.3) as labeller:
        for rgb in pictures:
            padded = cv2.copyMakeBorder(rgb, margin, margin, margin, margin, cv2.BORDER_REPLICATE)
            faces = labeller.process(padded).multi_face_landmarks
            points = [(p.x, p.y, p.z) for p in faces[0].landmark[:POINTS]] if faces else np.full((POINTS, 3), np.nan)
            meshes.append(((np.array(points) * len(padded) - (margin, margin, 0)) / len(rgb)).astype(np.float32))
    return np.array(meshes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("fer2013", "london", "output"):
        parser.add_argument(name, type=Path)
    given = parser.parse_args()

    with given.fer2013.open(encoding="utf-8-sig") as file:
        rows = [row for row in csv.DictReader(file) if row["Usage"] != "PrivateTest"]
    fer = np.array([row["pixels"].split() for row in rows], np.uint8).reshape(-1, 48, 48)
    enlarged = (cv2.resize(face, (SHOWN, SHOWN), interpolation=cv2.INTER_CUBIC) for face in fer)

    paths = [
        path for mood in ("neutral_front", "smiling_front") for path in sorted((given.london / mood).glob("[0-9]*.jpg"))
    ]
    photos = (np.asarray(Image.open(path).convert("RGB")) for path in paths)
    london = np.array([cv2.resize(rgb, (LONDON_SIDE, LONDON_SIDE), interpolation=cv2.INTER_AREA) for rgb in photos])

    np.savez(
        given.output,
        london=london,
        london_meshes=label(london, 0),
        london_people=[int(path.stem.partition("_")[0]) for path in paths],
        london_smiling=[path.parent.name == "smiling_front" for path in paths],
        fer=fer,
        fer_meshes=label((cv2.cvtColor(face, cv2.COLOR_GRAY2RGB) for face in enlarged), SHOWN // 4),
        fer_training=[row["Usage"] == "Training" for row in rows],
    )


if __name__ == "__main__":
    main()
