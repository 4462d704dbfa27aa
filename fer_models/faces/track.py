"""Following faces from frame to frame, by where they are heading and by the colours on and around them.

This is not face recognition: a person who returns in other clothes or light gets a new number.
"""

import math
from dataclasses import dataclass, field, replace
from itertools import cycle

import cv2
import numpy as np

from fer_models.faces.detect import Detector
from fer_models.faces.detection import Detection, distinct
from fer_models.faces.geometry import resample, similarity
from fer_models.faces.pace import SCAN_AFTER, Pace
from fer_models.faces.turns import TURNS, turn_of

COAST = 1.0  # seconds for which an unseen face is taken to keep moving
REMEMBERED = 64  # people out of sight
APART = 0.5  # of two faces' sizes together; nearer than this, one may be taken for the other
SAME_LOOK, OTHER_LOOK = 0.3, 0.5  # look distances: below, one person anywhere; above, never


def look(rgb: np.ndarray, face: Detection) -> np.ndarray:
    """A unit vector of the colours of the hair, the face, and what is below it."""
    to_view = similarity(face.centre, (16, 18), 22 / face.size, math.radians(turn_of(face)))
    view = cv2.cvtColor(resample(rgb, to_view, 48, cv2.BORDER_REPLICATE, samples=2)[:, 4:28], cv2.COLOR_RGB2LAB)
    view[..., 1:] = view[..., 1:].clip(64, 191)  # the most vivid colours count in the outer bins
    bands = []
    for band in (view[:10], view[10:30, 4:20], view[34:]):
        counts = cv2.calcHist([band], [0, 1, 2], None, [12, 16, 16], [0, 256, 64, 192, 64, 192]) + 1e-6
        bands.append(np.sqrt(counts.ravel() / counts.sum() / 3))
    return np.concatenate(bands)


@dataclass
class Track:
    person: int
    face: Detection
    look: np.ndarray
    seen: float
    looked: float  # when `look` was last brought up to date
    velocity: np.ndarray = field(default_factory=lambda: np.zeros(2))

    def expected(self, seconds: float) -> Detection:
        box = self.face.box.copy()
        box[:2] += self.velocity * (seconds - self.seen)
        return replace(self.face, box=box)

    def update(self, face: Detection, its_look: np.ndarray | None, seconds: float) -> None:
        elapsed = seconds - self.seen
        if elapsed > COAST:
            self.velocity = np.zeros(2)
        elif elapsed > 0:
            self.velocity = (self.velocity + (face.centre - self.face.centre) / elapsed) / 2
        self.face, self.seen = face, seconds
        if its_look is not None:
            blended = self.look + min(0.3, seconds - self.looked) * its_look  # slowly, or a passer-by would rub off
            self.look, self.looked = blended / np.linalg.norm(blended), seconds


def _costs(faces: list[Detection], looks: list[np.ndarray], tracks: list[Track], seconds: float) -> np.ndarray:
    """For each face and each track: below 1 if they may be the same person."""
    unlike = 1 - np.array(looks) @ np.array([track.look for track in tracks]).T
    anywhere = 0.5 + 0.5 * unlike / SAME_LOOK
    centres, sizes = np.array([face.centre for face in faces]), np.array([face.size for face in faces])
    expected = np.array([track.expected(seconds).centre for track in tracks])
    apart = np.linalg.norm(centres[:, None] - expected, axis=2) / sizes[:, None]
    coasting = np.array([seconds - track.seen <= COAST for track in tracks])
    return np.where(coasting & (unlike <= OTHER_LOOK), np.minimum(anywhere, unlike + apart / 2), anywhere)


def _cheapest_pairs(costs: np.ndarray) -> dict[int, int]:
    """Rows to columns, the cheapest first, while they cost less than 1."""
    pairs: dict[int, int] = {}
    costs = costs.copy()
    while costs.size and costs.min() < 1:  # in rounds, so that a crowd takes a few passes and not one for each face
        columns = costs.argmin(1)
        rows = np.flatnonzero((costs.argmin(0)[columns] == np.arange(len(costs))) & (costs.min(1) < 1))
        pairs.update(zip(rows.tolist(), columns[rows].tolist(), strict=True))
        costs[rows], costs[:, columns[rows]] = 1, 1
    return pairs


def _all_apart(faces: list[Detection]) -> bool:
    centres, sizes = np.array([complex(*face.centre) for face in faces]), np.array([face.size for face in faces])
    return np.count_nonzero(np.abs(centres[:, None] - centres) < APART * (sizes[:, None] + sizes)) == len(faces)


class Tracker:
    """The faces of one stream. `finest` is the long side at which frames are searched."""

    def __init__(self, finest: int) -> None:
        self.finest = finest
        self.tracks: list[Track] = []
        self._visible: list[Track] = []
        self._people, self._pace = 0, Pace()
        self._turn, self._turns, self._searched = 0, cycle(TURNS), False

    def update(self, detector: Detector, rgb: np.ndarray, seconds: float) -> list[Track]:
        """The people in this frame, in order of their numbers."""
        if (faces := self._follow(detector, rgb, seconds)) is None:
            faces = self._search(detector, rgb, seconds)
        elif _all_apart(faces):  # nobody can have been taken for another
            for track, face in zip(self._visible, faces, strict=True):
                track.update(face, None, seconds)
            return self._visible
        looks = [look(rgb, face) for face in faces]
        costs = _costs(faces, looks, self.tracks, seconds) if faces and self.tracks else np.ones((0, 0))
        matched = {row: self.tracks[column] for row, column in _cheapest_pairs(costs).items()}
        for row, (face, its_look) in enumerate(zip(faces, looks, strict=True)):
            if row in matched:
                matched[row].update(face, its_look, seconds)
            else:
                self._people += 1
                matched[row] = Track(self._people, face, its_look, seconds, seconds)
                self.tracks.append(matched[row])
        self._visible = sorted(matched.values(), key=lambda track: track.person)
        self.tracks = sorted(self.tracks, key=lambda track: -track.seen)[: len(faces) + REMEMBERED]
        return self._visible

    def _follow(self, detector: Detector, rgb: np.ndarray, seconds: float) -> list[Detection] | None:
        """Each visible person's face, where it is expected; None if the whole frame must be searched."""
        if self._pace.is_due(rgb, seconds) or self._just_lost(seconds):
            return None
        near = [face for track in self._visible if (face := detector.confirm(rgb, track.expected(seconds)))]
        return near if len(distinct(near)) == len(self._visible) else None

    def _search(self, detector: Detector, rgb: np.ndarray, seconds: float) -> list[Detection]:
        self._pace.scanned(seconds)
        # An empty scene is tried at one more turn each time, so that it costs little and a camera may lie on its side.
        turns = dict.fromkeys([self._turn, next(self._turns)]) if self._searched else TURNS
        faces, self._searched = detector.detect(rgb, self.finest, turns), True
        self._turn = min(map(turn_of, faces), default=self._turn)
        return faces

    def _just_lost(self, seconds: float) -> bool:
        """A face that blurred or was covered for a moment is likely to be back in the next frame."""
        return any(seconds - track.seen < SCAN_AFTER for track in self.tracks[len(self._visible) :])
