"""A close look at one place: is a face there, and where are its points?"""

import math
from dataclasses import dataclass
from itertools import product

import cv2
import numpy as np

from fer_models.checkpoints.files import SHIPPED
from fer_models.checkpoints.runtime import session
from fer_models.checkpoints.spec import as_input
from fer_models.faces.detection import Detection
from fer_models.faces.geometry import resample, similarity
from fer_models.faces.points import EYES, FACE_IN_WINDOW, UPRIGHT, WINDOW, mirrored

FILE = SHIPPED / "mesh.onnx"
LOOKS = 5
HOPELESS = 0.02  # below this score, a place gets no further look
SIZE_STEP, PLACE_STEP, TILT_STEP = 2 ** (1 / 3), 1 / 4, math.radians(15)  # between windows; places are in face sizes


@dataclass(frozen=True)
class Window:
    """The place, size and tilt of a face that would sit in it squarely."""

    x: float
    y: float
    size: float
    tilt: float

    @staticmethod
    def near(face: Detection) -> "Window":
        """The nearest on a fixed grid, so that slightly different guesses end in the same answer."""
        size = SIZE_STEP ** round(math.log(face.size, SIZE_STEP))
        x, y = (round(place / (PLACE_STEP * size)) * PLACE_STEP * size for place in face.centre.tolist())
        return Window(x, y, size, round(face.tilt / TILT_STEP) * TILT_STEP)

    def turned(self, roll: float) -> "Window":
        """About a point between its centre and its eyes, since a first guess may have had either of them right."""
        tilt, reach = self.tilt + roll, self.size * EYES / 2
        dx, dy = math.sin(self.tilt) - math.sin(tilt), math.cos(tilt) - math.cos(self.tilt)
        return Window(self.x + reach * dx, self.y + reach * dy, self.size, tilt)


class Mesher:
    """Safe to share between threads."""

    def __init__(self) -> None:
        self._session = session(FILE.read_bytes(), threads=1)  # too small a job to share out

    def settle(self, rgb: np.ndarray, guess: Detection, insist: bool = False) -> Detection | None:
        """Look again and again until whatever is there is level and in the middle. Its score may be low.

        With `insist`, something comes back even if it never settles: the first look, with at most even odds.
        """
        found, first, tried = None, None, [Window.near(guess)]
        for _ in range(LOOKS):
            score, roll, mesh = self._look(rgb, tried[-1])
            if insist and not first:
                first = Detection.of_mesh(mesh, min(score, 0.5))
            if score < HOPELESS:
                break
            found = None if abs(roll) > UPRIGHT else Detection.of_mesh(mesh, score)
            if (better := Window.near(found) if found else tried[-1].turned(roll)) in tried:
                break
            tried.append(better)
        return found or first

    def fine(self, rgb: np.ndarray, mesh: np.ndarray) -> np.ndarray:
        """The mean of several looks and their mirror images, which is nearer to the truth than one."""
        face, meshes = Detection.of_mesh(mesh, 1), []
        for (shift, zoom), flipped in product(((0.03, 0.94), (-0.03j, 1), (0.03j - 0.03, 1.06)), (False, True)):
            x, y = face.centre + face.size * np.array([shift.real, shift.imag])
            meshes.append(self._look(rgb, Window(x, y, zoom * face.size, face.tilt), flipped)[2])
        return np.mean(meshes, axis=0)

    def _look(self, rgb: np.ndarray, window: Window, flipped: bool = False) -> tuple[float, float, np.ndarray]:
        """The score, the roll within the window, and the points in the photo."""
        scale = FACE_IN_WINDOW / window.size
        to_window = similarity((window.x, window.y), (WINDOW / 2, WINDOW / 2), scale, window.tilt)
        view = cv2.cvtColor(resample(rgb, to_window, WINDOW, cv2.BORDER_CONSTANT, samples=2), cv2.COLOR_RGB2GRAY)
        odds, roll, mesh = self._session.run(None, {"window": as_input(view[None, :, ::-1] if flipped else view[None])})
        mesh = mirrored(mesh[0]) if flipped else mesh[0]
        half = WINDOW / 2 / scale
        cos, sin = half * math.cos(window.tilt), half * math.sin(window.tilt)
        placed = mesh @ np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, half]]) + (window.x, window.y, 0)
        return (1 + math.tanh(odds[0] / 2)) / 2, math.atan2(roll[0, 1], roll[0, 0]), placed
