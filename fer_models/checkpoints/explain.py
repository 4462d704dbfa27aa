"""How a model decided: a class heat map, and the method's own pictures and numbers."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from fer_models.errors import InputError
from fer_models.faces.read import Picture, read_image
from fer_models.render import lay_change, lay_heat
from fer_models.training import modules


@dataclass(frozen=True)
class Explanation:
    label: str
    heat_map: np.ndarray  # (48, 48) in 0..1, over the crop
    pictures: dict[str, np.ndarray]  # grey uint8; "Crop" first
    readings: dict[str, dict[str, float]]
    transform: np.ndarray  # from the photo to the crop

    def overlay(self, photo: Picture) -> np.ndarray:
        """The photo that the face came from, with the heat map on the face."""
        return lay_heat(read_image(photo).copy(), self.heat_map, self.transform)

    def neutralised(self, photo: Picture, picture: str = "Neutralised") -> np.ndarray:
        """That photo, at full size and in colour, with a `cycle_neutral` generator's change to the face."""
        if picture not in self.pictures:
            raise InputError(f"This explanation has no picture '{picture}'; cycle_neutral's have.")
        return lay_change(read_image(photo).copy(), self.pictures["Crop"], self.pictures[picture], self.transform)


class Explainer:
    """For one thread at a time."""

    def __init__(self, checkpoint: Path) -> None:
        self.module = modules.load(checkpoint).requires_grad_(False)

    def explain(self, crop: np.ndarray, transform: np.ndarray, label: str | None) -> Explanation:
        image = torch.tensor(crop)[None, None] / 255
        label, heat = self.heat_map(image, label)
        pictures = {"Crop": image[0, 0]} | self.module.pictures(image)
        as_bytes = {name: (255 * picture.clamp(0, 1)).round().byte().numpy() for name, picture in pictures.items()}
        return Explanation(label, heat.numpy(), as_bytes, self.module.readings(image), transform)

    def heat_map(self, image: Tensor, label: str | None) -> tuple[str, Tensor]:
        """Features times the gradient of the class's log-odds (HiResCAM; Draelos and Carin, 2020)."""
        seen: list[Tensor] = []

        def watch(_: object, __: object, features: Tensor) -> Tensor:
            seen.append(features.detach().requires_grad_())
            return seen[0].clone()

        with torch.enable_grad(), self.module.heat_layer().register_forward_hook(watch):
            logits = self.module(image)[0]
            index = int(logits.argmax()) if label is None else self.module.labels.index(label)
            odds = logits[index] - torch.cat([logits[:index], logits[index + 1 :]]).logsumexp(0)
            (gradient,) = torch.autograd.grad(odds, seen)

        evidence = (seen[0].detach() * gradient).sum(1, keepdim=True)
        heat = self.module.merge_views(evidence, lambda maps, side: F.interpolate(maps, side, mode="bilinear"))
        for _ in range(2):
            heat = F.avg_pool2d(heat, 5, stride=1, padding=2)
        heat = heat[0, 0].clamp(min=0)
        return self.module.labels[index], heat / heat.max().clamp(min=1e-12)
