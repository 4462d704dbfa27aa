"""What the mesh network learns from: faces a little out of place or at any roll, and things that are not faces."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from fer_models.faces.points import EYES, FACE_IN_WINDOW, MIRRORED, UPRIGHT, WINDOW
from fer_models.training.augment import erase, relight, uniform
from fer_models.training.damage import damage
from fer_models.training.loop import Batch

# For each face of FER2013 in a batch, this many of the London Set, and this many windows with none.
LONDON, NO_FACE = 0.1, 0.24
# The shares of faces at any roll, upside down, and placed as roughly as by a first guess.
ANY_ROLL, UPSIDE_DOWN, ROUGH = 0.15, 0.08, 0.3
CUT_OFF = 0.14
DAMAGE = 0.3  # within every fourth window


def _draw(like: Tensor, spread: float | Tensor = 1) -> Tensor:
    return spread * uniform(like, -1, 1).flatten()


def _chance(like: Tensor, share: float) -> Tensor:
    return uniform(like, 0, 1).flatten() < share


def _turn(angle: Tensor, scale: Tensor) -> Tensor:
    cos, sin = scale * angle.cos(), scale * angle.sin()
    return torch.stack([cos, -sin, sin, cos], 1).view(-1, 2, 2)


def _grid(linear: Tensor, centre: Tensor) -> Tensor:
    """For each pixel of each window, its place in the picture."""
    axis = (torch.arange(WINDOW, device=linear.device) + 0.5) * 2 / WINDOW - 1
    places = torch.stack(torch.meshgrid(axis, axis, indexing="xy"), 2).view(-1, 2)
    return (places @ linear.transpose(1, 2) + centre[:, None]).view(-1, WINDOW, WINDOW, 2)


def around(faces: Batch, jitter: bool = True) -> tuple[Batch, Tensor]:
    """A window on each face with what the network should answer, and where each of its pixels is in the picture."""
    x, y, size, tilt = faces["frames"].T
    spread = (1 + 0.9 * _chance(x, ROUGH)) * jitter
    roll = _draw(x, torch.where(_chance(x, ANY_ROLL * jitter), math.pi, math.radians(10) * spread**2))
    roll = roll + math.pi * _chance(x, UPSIDE_DOWN * jitter)
    half = size / 2 * WINDOW / FACE_IN_WINDOW * _draw(x, 0.14 * spread).exp()
    centre = torch.stack([place + size * _draw(x, 0.13 * spread.sqrt()) for place in (x, y)], 1)
    # YuNet takes an overturned face's eyes for an upright one's, and its hair for a mouth.
    rise = (_turn(tilt - roll, size) - _turn(tilt, size))[:, :, 1]
    centre += EYES * (0.6 + _draw(x, 0.8))[:, None] * rise
    mirrored = _chance(x, 0.5 * jitter)
    linear = _turn(tilt - roll, half)
    linear[:, :, 0] *= (torch.where(mirrored, -1, 1) * _draw(x, 0.08 * jitter).exp())[:, None]

    meshes = torch.where(mirrored[:, None, None], faces["meshes"][:, MIRRORED.tolist()], faces["meshes"])
    flat = (meshes[..., :2] - centre[:, None]) @ linear.inverse().transpose(1, 2)
    grid = _grid(linear, centre)
    return {
        "images": F.grid_sample(faces["images"], grid, "bilinear", "border", align_corners=False),
        "meshes": torch.cat([flat, meshes[..., 2:] / half[:, None, None]], 2),
        "meshed": faces["meshed"] & (roll.cos() > math.cos(1.2 * UPRIGHT)),
        "rolls": torch.stack([roll.cos(), torch.where(mirrored, -1, 1) * roll.sin()], 1),
    }, grid


def _anywhere(pictures: Tensor, count: int, smallest: float, largest: float, reach: float) -> Tensor:
    """Windows of any roll on pictures drawn at random."""
    pictures = pictures[torch.randint(len(pictures), (count,), device=pictures.device)]
    linear = _turn(_draw(pictures, math.pi), uniform(pictures, smallest, largest).flatten())
    grid = _grid(linear, _turn(_draw(pictures, math.pi), reach * uniform(pictures, 0.8, 1.3).flatten())[:, 0])
    return F.grid_sample(pictures, grid, "bilinear", "reflection", align_corners=False)


def _surrounded(images: Tensor, grid: Tensor, scenery: Tensor) -> Tensor:
    """FER2013 shows nothing beyond the face, so scenery goes there, behind an edge that gives no hint of its roll."""
    centre = torch.stack([uniform(images, -0.08, 0.08)[:, 0] for _ in "xy"], 3)
    beyond = torch.maximum(
        (grid - centre).square().sum(3).sqrt()[:, None] - uniform(images, 1, 1.35), grid.abs().amax(3)[:, None] - 1.05
    )
    cover = (0.5 + beyond / uniform(images, 0.04, 0.25)).clamp(0, 1) * uniform(images, -0.3, 2).clamp(0, 1)
    return torch.lerp(images, scenery, cover)


def _sharpen(images: Tensor) -> Tensor:
    """A window on a real photo is crisper than one on an enlarged thumbnail."""
    soft = F.avg_pool2d(images, 3, 1, 1, count_include_pad=False)
    return torch.lerp(images, soft, uniform(images, -2, 1).clamp(max=0)).clamp(0, 1)


def _shade(images: Tensor) -> Tensor:
    """Uneven light."""
    light = torch.randn(len(images), 1, 4, 4, device=images.device) * uniform(images, -0.3, 0.33).clamp(min=0)
    return (images * F.interpolate(light.exp(), WINDOW, mode="bilinear", align_corners=True)).clamp(0, 1)


def _cut_off(images: Tensor) -> Tensor:
    """Black beyond a straight line, as at a photo's edge."""
    angle = torch.randint(4, (len(images),), device=images.device) * math.pi / 2 + _draw(images, 0.3)
    across = _grid(_turn(angle, torch.ones_like(angle)), images.new_zeros(1, 2))[:, None, ..., 0]
    return images * ((across < uniform(images, -0.05, 1)) | (uniform(images, 0, 1) > CUT_OFF))


def batch(fer: Batch, london: Batch, clutter: Tensor) -> Batch:
    """`images` has the faces first and then the rest; the other columns are of the faces alone."""
    count = len(fer["images"])
    rows = torch.randint(len(london["images"]), (math.ceil(LONDON * count),), device=clutter.device)
    (small, grid), (large, _) = around(fer), around({name: column[rows] for name, column in london.items()})
    few = math.ceil(NO_FACE * count / 6)
    scenery = _anywhere(clutter, count + 3 * few, 0.45, 1.3, 0.15)
    small["images"] = _surrounded(small["images"], grid, scenery[:count])
    faces = {name: torch.cat([small[name], large[name]]) for name in small}

    parts = _anywhere(fer["images"], 2 * few, 0.25, 0.55, 0.7)
    others = [
        _surrounded(scenery[count : count + few], grid[:few], scenery[:few]),  # or that edge would mean a face
        scenery[count + few :],
        _anywhere(london["images"], few, 0.15, 0.45, 0.6),  # hair, ears, necks and shoulders
        _surrounded(parts[:few], grid[:few], parts[few:]),
        torch.where(_anywhere(clutter, few, 0.2, 0.5, 0.3) > 0.5, parts[:few].flip(2), parts[few:]),
    ]
    images = erase(_shade(relight(_sharpen(torch.cat([faces["images"], *others])), 1.3)), 0.15)
    images[::4] = damage(images[::4], DAMAGE)
    return faces | {"images": _cut_off(images)}
