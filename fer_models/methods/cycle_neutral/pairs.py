"""Ours: made-up before-and-after pairs, from an expression's mouth pasted onto a like neutral face.

In a short run the adversarial terms alone leave a generator at the identity. Pairs show it what to change.
"""

import torch
from torch import Tensor

from fer_models.training.augment import augment


def _regions(device: torch.device) -> tuple[Tensor, Tensor]:
    """Flat weights: the mouth, and what faces are matched on, which is mostly its surroundings."""
    y, x = torch.meshgrid(*[torch.arange(48, device=device) + 0.5] * 2, indexing="ij")
    radius = (((x - 24) / 16) ** 2 + ((y - 37) / 10) ** 2).sqrt().flatten()
    mouth = ((1.15 - radius) / 0.35).clamp(0, 1)
    context = (1 - 0.8 * mouth) * (-(((x - 24) / 20) ** 2 + ((y - 32) / 18) ** 2)).exp().flatten()
    return mouth, context / context.sum()


def _standardise(faces: Tensor, weights: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    mean = (faces * weights).sum(1, keepdim=True)
    spread = ((faces - mean).square() * weights).sum(1, keepdim=True).sqrt() + 1e-3
    return (faces - mean) / spread, mean, spread


def frontal(faces: Tensor) -> Tensor:
    """The third of one class's faces that are most like their own symmetrical average."""
    context = _regions(faces.device)[1]
    standard = best = _standardise(faces.flatten(1), context)[0]
    for _ in range(3):
        average = best.mean(0).view(48, 48)
        rows = ((standard * context) @ (average + average.flip(1)).flatten()).topk(len(faces) // 3 + 1).indices
        best = standard[rows]
    return faces[rows]


class Pairs:
    """Faces are (N, 1, 48, 48) in -1..1."""

    def __init__(self, neutral: Tensor, expressive: Tensor) -> None:
        self.mouth, self.context = _regions(neutral.device)
        self.pool = _standardise(torch.cat([neutral, neutral.flip(3)]).flatten(1), self.context)[0]
        self.expressive = expressive

    def matching(self, faces: Tensor) -> tuple[Tensor, Tensor]:
        """A like neutral face wearing each face's mouth, and that neutral face as it really is."""
        flat = faces.flatten(1)
        standard, mean, spread = _standardise(flat, self.context)
        nearest = ((standard * self.context) @ self.pool.T).topk(min(4, len(self.pool))).indices
        chosen = nearest.gather(1, torch.randint_like(nearest[:, :1], nearest.shape[1]))[:, 0]
        neutral = (self.pool[chosen] * spread + mean).clamp(-1, 1)
        return torch.lerp(neutral, flat, self.mouth).view(faces.shape), neutral.view(faces.shape)

    def draw(self, shape: torch.Size) -> tuple[Tensor, Tensor]:
        """Random pairs. Each is matched first and moved after, so that the two mouths stay in one place."""
        rows = torch.randint(len(self.expressive), (shape[:2].numel(),), device=self.expressive.device)
        both = torch.cat(self.matching(self.expressive[rows]), dim=1)
        with torch.autocast(both.device.type, enabled=False):
            before, after = (2 * augment((both + 1) / 2, 0.4, erased=0) - 1).unbind(1)
        return before.reshape(shape), after.reshape(shape)
