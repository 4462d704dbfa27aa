"""The mesh network, and its loss."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from fer_models.faces import points
from fer_models.methods.layers import conv, even_levels
from fer_models.training.loop import Batch, Terms

STAGES = ((32, 1), (64, 2), (96, 2))  # channels, and residual layers after each halving
HIDDEN = 192


class _Residual(nn.Sequential):
    def forward(self, features: Tensor) -> Tensor:
        return features + super().forward(features)


class MeshNetwork(nn.Module):
    """Grey windows in 0..1, to the log-odds of a face, the cosine and sine of its roll, and its points.

    The points have x, y and depth, in a frame that spans -1 to 1.
    """

    mean: Tensor

    def __init__(self, mean: Tensor) -> None:
        super().__init__()
        self.register_buffer("mean", mean)
        width, layers = 16, [nn.Sequential(nn.Conv2d(1, 16, 4, 2, 1, bias=False), nn.BatchNorm2d(16), nn.ReLU(True))]
        for channels, depth in STAGES:
            layers += [conv(width, channels, stride=2), *(_Residual(*conv(channels, channels)) for _ in range(depth))]
            width = channels
        flat = width * (points.WINDOW >> (1 + len(STAGES))) ** 2
        self.body = nn.Sequential(*layers, nn.Flatten(), nn.Linear(flat, HIDDEN), nn.BatchNorm1d(HIDDEN))
        self.verdict = nn.Sequential(nn.ReLU(), nn.Linear(HIDDEN, 3))
        self.offsets = nn.Linear(HIDDEN, mean.numel())
        nn.init.zeros_(self.offsets.weight)
        nn.init.zeros_(self.offsets.bias)

    def forward(self, windows: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        features = self.body(even_levels(windows))
        verdict = self.verdict(features).float()
        offsets = self.offsets(F.leaky_relu(features, 0.3)).float().unflatten(1, (-1, 3))
        return verdict[:, 0], verdict[:, 1:], self.mean + 0.1 * offsets

    def loss(self, batch: Batch) -> Terms:
        odds, rolls, meshes = self(batch["images"])
        faces = len(batch["meshes"])
        is_face = (torch.arange(len(odds), device=odds.device) < faces).float()
        errors = (meshes[:faces] - batch["meshes"]) * batch["meshed"][:, None, None]
        # Expression is in the shapes of these parts, and a part's own shift would drown their errors.
        parts = (points.INNER_LIPS, points.OUTER_LIPS, points.LEFT_EYE, points.RIGHT_EYE)
        shapes = torch.cat([errors[:, part, :2] - errors[:, part, :2].mean(1, keepdim=True) for part in parts], 1)
        return {
            "face": F.binary_cross_entropy_with_logits(odds, is_face),
            "roll": 0.5 * _distances(rolls[:faces] - batch["rolls"]).mean(),
            "points": 20 * _distances(errors[..., :2]).mean() + 4 * errors[..., 2].abs().mean(),
            "shapes": 15 * _distances(shapes).mean(),
        }


def _distances(offsets: Tensor) -> Tensor:
    return (offsets.square().sum(-1) + 1e-5).sqrt()
