"""One face, prepared so that it can be drawn relaxed by any amount."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import cv2
import numpy as np

from fer_models.faces.geometry import resample, similarity, then
from fer_models.faces.neutral import edges, lips, skin
from fer_models.faces.neutral.flow import STEP, Flow, border, flow
from fer_models.faces.neutral.maps import Maps
from fer_models.faces.neutral.paint import moved
from fer_models.faces.neutral.rest import relaxing
from fer_models.faces.neutral.shape import EXPRESSIONS, EYE_CORNERS, Head, fitted, opening
from fer_models.faces.neutral.view import BLACK, UNIT, ramp, to_light


@dataclass(frozen=True)
class Drawing:
    """The relaxed face, in the view."""

    field: Flow
    change: np.ndarray  # of light, to be added after the movement
    rgb: np.ndarray
    mesh: np.ndarray


class Plan:
    def __init__(
        self,
        pixels: np.ndarray,
        from_photo: np.ndarray,
        mesh: np.ndarray,
        probabilities: Mapping[str, float],
        maps: Maps | None = None,
    ) -> None:
        """`mesh` is on the `pixels`, which are a part of the photo."""
        usual, self.maps = fitted()["usual"], maps or Maps.shipped()
        total = math.sqrt(max(1e-6, 1 - probabilities["neutral"]))  # a faint expression gets less of the treatment
        self.shares = {name: probabilities.get(name, 0) / total for name in (*EXPRESSIONS, *self.maps.names)}

        across, scale = mesh[EYE_CORNERS[2]] - mesh[EYE_CORNERS[0]], UNIT / Head.of(mesh, usual).unit
        to_view = similarity((0, 0), (0, 0), scale, math.atan2(across[1], across[0]))
        mesh = np.c_[mesh[:, :2] @ to_view[:, :2].T, mesh[:, 2] * scale]
        ring = border(mesh[:, :2], relaxing(Head.of(mesh, usual), self.shares, {}, 0, self.maps))
        to_view[:, 2] = STEP - ring.min(0)
        self.to_view, self.ring = then(from_photo, to_view), ring + to_view[:, 2]
        width, height = (STEP * (np.ceil(self.ring.max(0) / STEP).astype(int) + 1)).tolist()
        if scale > 1:  # enlarged with straight lines alone, creases would be softer here than in the photo
            pixels, to_view = cv2.resize(pixels, None, fx=3, fy=3, interpolation=cv2.INTER_CUBIC), to_view / (3, 3, 1)
        self.view = resample(pixels, to_view, max(width, height), cv2.BORDER_REPLICATE, samples=2)[:height, :width]

        light = to_light(self.view)
        self.mesh = np.c_[edges.refined(light, mesh[:, :2] + to_view[:, 2]), mesh[:, 2]]
        self.head = Head.of(self.mesh, usual)
        self.framed, self.soft = skin.glasses(light, self.mesh[:, :2]), lips.softness(light, self.mesh[:, :2])

    def draw(self, strength: float, left_over: Mapping[str, float]) -> Drawing:
        """`left_over` is how much of each expression a first drawing still showed."""
        before = self.mesh[:, :2]
        after = before + strength * relaxing(self.head, self.shares, left_over, self.framed, self.maps)
        field = flow(before, after, fitted()["usual"], self.ring, self.view.shape[1::-1])
        plain = moved(self.view, field)
        shares = {name: strength * share for name, share in self.shares.items()}
        light = skin.relit(to_light(plain), field.usual, after, shares, self.framed)
        gap = opening(self.head.shape)
        if shut := strength * float(ramp((1 - strength) * gap, 0.035, 0)):
            light = lips.sealed(light, after, shut, float(ramp(gap, 0.005, 0.04)), self.soft)
        lit = np.exp(light) - BLACK
        return Drawing(field, lit - plain, cv2.convertScaleAbs(lit.clip(0)), np.c_[after, self.mesh[:, 2]])
