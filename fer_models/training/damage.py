"""What cameras and the web do to a face, for a batch (N, C, H, W) in 0..1. Sizes are shares of the picture's side."""

import math
from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

from fer_models.training.augment import uniform

KINDS = ("blur", "low resolution", "noise", "compression")


def _along_both_axes(images: Tensor, matrices: Tensor) -> Tensor:
    """Each picture's rows and columns through its own matrix, whose rows are scaled to sum to 1."""
    matrices = matrices / matrices.sum(-1, keepdim=True)
    return matrices @ images @ matrices.transpose(2, 3)


def _places(images: Tensor) -> Tensor:
    return (torch.arange(images.shape[-1], device=images.device) + 0.5) / images.shape[-1]


def blur(images: Tensor) -> Tensor:
    gaps = _places(images)[:, None] - _places(images)
    spreads = (gaps / uniform(images, 0.01, 0.04)).square().clamp(max=40)  # a CPU is slow on tinier weights
    return _along_both_axes(images, (-0.5 * spreads).exp())


def coarsen(images: Tensor) -> Tensor:
    """As if shrunk to between 16 and 36 pixels and enlarged again."""
    sides = uniform(images, 16, 37).floor()
    small = torch.arange(36, device=images.device) + 0.5
    tents = (1 - (_places(images)[:, None] * sides - small).abs()).clamp(min=0) * (small < sides)
    return _along_both_axes(images, tents @ tents.transpose(2, 3))


def add_noise(images: Tensor) -> Tensor:
    return images + uniform(images, 0.01, 0.08) * torch.randn_like(images)


def compress(images: Tensor) -> Tensor:
    """As JPEG does: round the cosine transform of each 8×8 block, the fine frequencies most."""
    side, k = images.shape[-1], torch.arange(8, device=images.device)
    basis = F.normalize(torch.cos(math.pi / 8 * k[:, None] * (k + 0.5)), dim=1)
    blocks = math.ceil(side / 8)
    transform = torch.kron(torch.eye(blocks, device=images.device), basis)
    steps = uniform(images, 0.01, 0.07) * (1 + 0.6 * (k[:, None] + k)).repeat(blocks, blocks)
    spectrum = transform @ F.pad(images, (0, -side % 8) * 2, "replicate") @ transform.T
    return (transform.T @ ((spectrum / steps).round() * steps) @ transform)[..., :side, :side]


def damage(images: Tensor, share: float) -> Tensor:
    """Each kind of damage strikes `share` of the pictures, independently of the others."""
    kinds: tuple[Callable[[Tensor], Tensor], ...] = (blur, coarsen, add_noise, compress)
    for kind in kinds if share else ():
        images = torch.where(uniform(images, 0, 1) < share, kind(images).clamp(0, 1), images)
    return images
