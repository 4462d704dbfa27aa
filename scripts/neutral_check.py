"""Measure the neutraliser on your own photos, and draw the results side by side.

Usage: python scripts/neutral_check.py FOLDER... [--judge MODEL] [--sheet FILE.png]
"""

import argparse
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import pandas as pd
from PIL import Image

from fer_models import DEFAULT_MODEL, Face, Recognizer
from fer_models.checkpoints.spec import Alignment, Spec
from fer_models.faces import points as at
from fer_models.faces.geometry import overlap, resample
from fer_models.faces.neutral import AT_REST
from fer_models.faces.read import read_image
from fer_models.storage import pictures_under

CLOSE_UP = Spec(220, 3, Alignment(face=0.8, x=0.5, y=0.48))
OUTSIDE = 0.25  # a face ends this many of its box's sides beyond the box
ON_SHEET, ACROSS = 36, 3


def close_up(rgb: np.ndarray, face: Face) -> np.ndarray:
    return resample(rgb, face.portrait.transform(CLOSE_UP), CLOSE_UP.size, cv2.BORDER_REPLICATE)


def mouth(rgb: np.ndarray, face: Face, framing: Face) -> dict[str, float]:
    """Fine detail is the mean size of the Laplacian, and colour the mean chroma in CIELAB."""
    assert face.mesh is not None
    lab = cv2.cvtColor(close_up(rgb, framing).astype(np.float32) / 255, cv2.COLOR_RGB2LAB)
    points = cv2.transform(face.mesh[None], framing.portrait.transform(CLOSE_UP))[0].astype(np.int32)
    whole, inner = (
        cv2.fillPoly(np.zeros(lab.shape[:2], np.uint8), [points[part]], 1) > 0
        for part in (at.OUTER_LIPS, at.INNER_LIPS)
    )
    detail, chroma = np.abs(cv2.Laplacian(lab[..., 0], -1)), np.hypot(lab[..., 1], lab[..., 2])[whole & ~inner].mean()
    return {
        "mouth": detail[whole].mean(),
        "lips": detail[whole & ~inner].mean(),
        "colour": chroma if chroma > 3 else np.nan,
    }


def changed_outside(before: np.ndarray, after: np.ndarray, face: Face) -> bool:
    x, y, w, h = face.box
    change, margin = (before != after).any(2), round(OUTSIDE * max(w, h))
    change[max(0, y - margin) : y + h + margin, max(0, x - margin) : x + w + margin] = False
    return bool(change.any())


def trials(recognizer: Recognizer, judge: Recognizer, before: np.ndarray) -> Iterator[dict[str, Any]]:
    for face in recognizer.predict(before):
        start = time.process_time()
        after, (reason,) = recognizer.neutralise_faces(before, [face])
        row: dict[str, Any] = {"was": face.label, "reason": reason, "ms": 1000 * (time.process_time() - start)}
        again = [found for found in recognizer.predict(after) if overlap(np.array(face.box), np.array(found.box)) > 0.6]
        row["neutral"] = bool(again) and again[0].label == "neutral"
        row["judged"] = bool(again) and judge.reread(again)[0].label == "neutral"
        if not reason:
            row["outside"] = changed_outside(before, after, face)
            row["pair"] = np.hstack([close_up(before, face), close_up(after, face)])
        if again and not reason:
            old, new = mouth(before, face, face), mouth(after, again[0], face)
            row |= {name: new[name] / old[name] for name in old}
        yield row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--judge", default=DEFAULT_MODEL, help="a second model to read the results")
    parser.add_argument("--sheet", type=Path, help=f"draw up to {ON_SHEET} of the changed faces here")
    given = parser.parse_args()
    cv2.setNumThreads(1)
    recognizer, judge = Recognizer(threads=1), Recognizer(given.judge, threads=1)
    photos = (read_image(path) for folder in given.folders for path in pictures_under(folder))
    faces = pd.DataFrame(row for photo in photos for row in trials(recognizer, judge, photo))

    print(f"| Read as | Faces | Left alone | Then neutral | To `{judge.name}` |\n|---|---|---|---|---|")
    expressive = faces[faces["was"] != "neutral"]
    for name, group in [*faces.groupby("was"), ("any expression", expressive)]:
        shares = f"{group['neutral'].mean():.0%} | {group['judged'].mean():.0%}"
        print(f"| {name} | {len(group)} | {group['reason'].notna().sum()} | {shares} |")
    changed = faces[faces["reason"].isna()].reindex(columns=["mouth", "lips", "colour", "ms", "outside", "pair"])
    print("\nLeft alone:", faces["reason"][faces["reason"] != AT_REST].value_counts().to_dict())
    for name, group in (("changed faces", changed), ("of them in colour", changed.dropna(subset="colour"))):
        print(f"Medians of {len(group)} {name}:", group[["mouth", "lips", "colour", "ms"]].median().round(2).to_dict())
    print(f"{changed['outside'].sum():.0f} changed a pixel outside a face. The slowest: {changed['ms'].max():.0f} ms.")
    if given.sheet and len(changed):
        pairs = changed["pair"].sample(min(ON_SHEET, len(changed)), random_state=0).tolist()
        pairs += [0 * pairs[0]] * (-len(pairs) % ACROSS)
        rows = [np.hstack(pairs[start : start + ACROSS]) for start in range(0, len(pairs), ACROSS)]
        Image.fromarray(np.vstack(rows)).save(given.sheet)


if __name__ == "__main__":
    main()
