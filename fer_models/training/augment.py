"""Augmentation of a whole batch at once, on the device that holds it."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor


def uniform(images: Tensor, low: float, high: float) -> Tensor:
    """One draw per image, shaped to broadcast over it."""
    return torch.empty(len(images), 1, 1, 1, device=images.device).uniform_(low, high)


def warp(images: Tensor, strength: float, close_up: float = 0) -> Tensor:
    """A random turn, zoom and shift. A close-up leaves out the hands and backdrops that give stock photos away."""
    close = uniform(images, 0, 1) < close_up
    spread = torch.where(close, strength / 2, strength)
    angle = uniform(images, -1, 1) * math.radians(15) * spread
    zoom = (1 + uniform(images, -0.2, 0.15) * spread) * torch.where(close, uniform(images, 0.72, 0.95), 1)
    dx, dy = (uniform(images, -0.2, 0.2) * spread for _ in "xy")  # the frame spans -1 to 1
    dy = dy + close * uniform(images, -0.02, 0.14)
    cos, sin = angle.cos() * zoom, angle.sin() * zoom
    matrices = torch.cat([cos, -sin, dx, sin, cos, dy], dim=1).view(-1, 2, 3)
    grid = F.affine_grid(matrices, list(images.shape), align_corners=False)
    # Bilinear sampling would leave training faces softer than the ones the model is tested on.
    return F.grid_sample(images, grid, "bicubic", "border", align_corners=False).clamp(0, 1)


def relight(images: Tensor, strength: float) -> Tensor:
    images = images ** (uniform(images, -0.4, 0.4) * strength).exp()
    mean = images.mean((2, 3), keepdim=True)
    return ((images - mean) * (1 + uniform(images, -0.35, 0.25) * strength) + mean).clamp(0, 1)


def erase(images: Tensor, share: float) -> Tensor:
    axis = torch.linspace(0, 1, images.shape[-1], device=images.device)
    rows, columns = ((axis - uniform(images, 0, 1)).abs() < uniform(images, 0.08, 0.22) for _ in "yx")
    hidden = rows.transpose(2, 3) & columns & (uniform(images, 0, 1) < share)
    return torch.where(hidden, uniform(images, 0, 1), images)


def augment(images: Tensor, strength: float, erased: float, close_up: float = 0) -> Tensor:
    """Flip, warp, relight and erase (N, 1, H, W) images in 0..1."""
    images = torch.where(uniform(images, 0, 1) < 0.5, images.flip(3), images)
    warped = warp(images, strength, close_up)
    images = torch.where(uniform(images, 0, 1) < 0.85, warped, images)
    return erase(relight(images, strength), erased)
