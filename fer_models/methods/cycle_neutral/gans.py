"""The networks of the CycleGANs."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.func import functional_call

from fer_models.methods.layers import conv


def repeat_into(grouped: nn.Module, single: nn.Module) -> None:
    """Make every group of a grouped network a copy of one network."""
    wanted = grouped.state_dict()
    for key, value in single.state_dict().items():
        wanted[key].copy_(torch.cat([value] * (len(wanted[key]) // len(value))) if value.ndim else value)


def average_of(grouped: nn.Module, count: int) -> dict[str, Tensor]:
    """The weights of one network, as the mean of a grouped network's."""
    weights = grouped.state_dict()
    return {key: value.unflatten(0, (count, -1)).mean(0) if value.ndim else value for key, value in weights.items()}


def warped(faces: Tensor, flows: Tensor) -> Tensor:
    """Each channel along its own flow, which is two channels at any resolution, in pixels."""
    side = faces.shape[-1]
    flows = F.interpolate(flows.float().reshape(-1, 2, *flows.shape[2:]), side, mode="bilinear").permute(0, 2, 3, 1)
    axis = torch.arange(side, device=faces.device) + 0.5
    grid = (torch.stack(torch.meshgrid(axis, axis, indexing="xy"), dim=2) + flows) * (2 / side) - 1
    return F.grid_sample(faces.reshape(-1, 1, side, side), grid, "bilinear", "border", False).view_as(faces)


class Proposal(NamedTuple):
    outputs: Tensor
    judged: Tensor  # the same, but with no gradient for the paint, in which a pattern could be hidden
    summary: Tensor  # the encoder's


class Generators(nn.Module):
    """Several generators as one grouped network: channel k of the input goes through generator k.

    Each warps the face smoothly, and paints over it through a mask. A single one may have several `heads`, each of
    which gives an output. A `gated` one only paints, as much as a layer of its own says.
    """

    WIDTH = 96
    HEADS = ("paint.", "flow.", "gate.")

    def __init__(self, count: int, gated: bool = False, heads: int = 1) -> None:
        super().__init__()
        self.gated, wide = gated, self.WIDTH
        self.down24 = conv(4, 32, groups=count)
        self.down12 = conv(32, 64, stride=2, groups=count)
        self.down6 = conv(64, wide, stride=2, groups=count)
        self.residual = nn.Sequential(conv(wide, wide, groups=count), conv(wide, wide, groups=count))
        self.up12 = nn.Sequential(conv(wide, 4 * 64, 1, groups=count), nn.PixelShuffle(2))
        self.up24 = nn.Sequential(conv(64, 64, groups=count), conv(64, 4 * 32, 1, groups=count), nn.PixelShuffle(2))
        self.refine = conv(32, 32, groups=count)
        self.paint = nn.Sequential(nn.Conv2d(32 * count, 8 * heads * count, 1, groups=count), nn.PixelShuffle(2))
        if gated:
            self.gate = nn.Conv2d(wide * count, heads * count, 1, groups=count)
        else:
            self.context = nn.Conv2d(wide * count, wide * count, 1, groups=count)  # tells each place of the whole face
            self.flow = nn.Conv2d(64 * count, 2 * heads * count, 3, padding=1, groups=count)
            for parameter in self.flow.parameters():
                nn.init.zeros_(parameter)

    def propose(self, faces: Tensor) -> Proposal:
        x24 = self.down24(F.pixel_unshuffle(faces, 2))
        x12 = self.down12(x24)
        x6 = self.down6(x12)
        x6 = x6 + self.residual(x6)
        summary = x6.mean((2, 3), keepdim=True)
        x12 = self.up24[0](x12 + self.up12(x6 if self.gated else x6 + self.context(summary)))
        painted = self.paint(self.refine(x24 + self.up24[2](self.up24[1](x12))))
        colour, mask = painted.float().unflatten(1, (-1, 2)).unbind(2)
        mask, opening = (mask - 1).sigmoid(), (2.5 * self.gate(summary)).sigmoid() if self.gated else 1
        under = faces if self.gated else warped(faces.expand_as(colour), self.flow(x12))
        outputs, judged = (
            under + opening * m * (c - under) for m, c in ((mask, colour), (mask.detach(), colour.detach()))
        )
        return Proposal(outputs, judged, summary.flatten(1))

    def forward(self, faces: Tensor) -> Tensor:
        return self.propose(faces).outputs


class Discriminators(nn.Sequential):
    """As many patch discriminators, grouped in the same way."""

    def __init__(self, count: int) -> None:
        super().__init__(nn.PixelUnshuffle(2))
        for inputs, outputs, size, stride in ((4, 32, 4, 2), (32, 64, 4, 2), (64, 64, 3, 1)):
            self.append(nn.Conv2d(inputs * count, outputs * count, size, stride, 1, groups=count, bias=False))
            self.append(nn.BatchNorm2d(outputs * count, track_running_stats=False))
            self.append(nn.LeakyReLU(0.2))
        self.append(nn.Conv2d(64 * count, count, 3, groups=count))

    def losses(self, real: Tensor, fake: Tensor) -> tuple[Tensor, Tensor]:
        """Least-squares losses: the generators', then the discriminators'. Neither trains the other."""
        frozen = {name: parameter.detach() for name, parameter in self.named_parameters()}
        both = torch.cat([real, fake])  # one batch, so that batch norm treats them alike
        fooled = (functional_call(self, frozen, both)[len(real) :].float() - 1).square().mean()
        on_real, on_fake = self(both.detach()).float().chunk(2)
        return fooled, ((on_real - 1).square().mean() + on_fake.square().mean()) / 2
