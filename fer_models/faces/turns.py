"""Finding faces at any roll with a detector that sees only those that are roughly upright."""

import math
from collections.abc import Callable, Iterable

from fer_models.faces.detection import TRUSTED, Detection, distinct

# The turns, in degrees, at which a picture is searched for as long as it has shown no clear face.
TURNS = (0, 90, 270, 180)
SEEN, STEP = 35, 45  # a search finds the faces within this of its turn; turns are multiples of this
MOST = 3  # further searches, at the rolls of faces that were found by chance


def turn_of(face: Detection) -> int:
    """The turn at which a search is surest to find it."""
    return 0 if _apart(face, 0) <= SEEN else round(math.degrees(face.tilt) / STEP) * STEP % 360


def at_any_roll(search: Callable[[int], list[Detection]], turns: Iterable[int] = TURNS) -> list[Detection]:
    """From left to right. A picture with upright faces is searched once."""
    faces: list[Detection] = []
    done = []
    for turn in turns:
        done.append(turn)
        faces = distinct(faces + search(turn))
        if any(face.score >= TRUSTED for face in faces):
            break
    for _ in range(MOST):  # where one face is turned, the whole picture may be
        if not (strays := [f for f in faces if f.score >= TRUSTED and all(_apart(f, turn) > SEEN for turn in done)]):
            break
        done.append(turn_of(max(strays, key=lambda face: face.score)))
        faces = distinct(faces + search(done[-1]))
    return sorted(faces, key=lambda face: face.centre.tolist())


def _apart(face: Detection, turn: int) -> float:
    return abs(math.remainder(math.degrees(face.tilt) - turn, 360))
