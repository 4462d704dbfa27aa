"""Pieces that several methods use."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from fer_models.checkpoints.spec import Spec

CROP = 42
_SLACK = Spec.size - CROP
_CORNERS = ((0, 0), (0, _SLACK), (_SLACK, 0), (_SLACK, _SLACK), (_SLACK // 2, _SLACK // 2))


def conv(inputs: int, outputs: int, size: int = 3, stride: int = 1, groups: int = 1) -> nn.Sequential:
    """Convolution, batch norm, ReLU."""
    return nn.Sequential(
        nn.Conv2d(inputs * groups, outputs * groups, size, stride, size // 2, groups=groups, bias=False),
        nn.BatchNorm2d(outputs * groups),
        nn.ReLU(inplace=True),
    )


def even_levels(images: Tensor) -> Tensor:
    """Each picture with mean 0 and deviation 1, so that its light and contrast don't matter."""
    centred = images - images.mean((1, 2, 3), keepdim=True)
    return centred / (centred.square().mean((1, 2, 3), keepdim=True) + 1e-6).sqrt()


def centre_crop(images: Tensor) -> Tensor:
    return images[..., _SLACK // 2 : -_SLACK // 2, _SLACK // 2 : -_SLACK // 2]


def over_ten_crops(network: Callable[[Tensor], Tensor], images: Tensor) -> Tensor:
    """The mean output over the four corner crops, the centre one, and their mirror images."""
    crops = torch.stack([images[..., y : y + CROP, x : x + CROP] for y, x in _CORNERS], dim=1)
    outputs = network(torch.cat([crops, crops.flip(-1)], dim=1).flatten(0, 1))
    return outputs.unflatten(0, (-1, 10)).mean(1)
