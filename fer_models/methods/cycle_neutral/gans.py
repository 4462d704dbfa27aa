"""The networks of the CycleGANs."""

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


class Generators(nn.Module):
    """Several generators as one grouped network: channel k of the input goes through generator k.

    A single one may have several `heads`, each of which gives an output. In a `gated` one, a layer of its own says how
    much of the change is made.
    """

    WIDTH = 96
    HEADS = ("paint.", "gate.")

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
        else:  # every place is told about the whole face
            self.context = nn.Conv2d(wide * count, wide * count, 1, groups=count)

    def propose(self, faces: Tensor) -> tuple[Tensor, Tensor]:
        """The change that each generator makes, and its encoder's summary of the face."""
        x24 = self.down24(F.pixel_unshuffle(faces, 2))
        x12 = self.down12(x24)
        x6 = self.down6(x12)
        x6 = x6 + self.residual(x6)
        summary = x6.mean((2, 3), keepdim=True)
        x6 = x6 if self.gated else x6 + self.context(summary)
        colour, mask = self.paint(self.refine(x24 + self.up24(x12 + self.up12(x6)))).unflatten(1, (-1, 2)).unbind(2)
        change = (mask - 1).sigmoid() * (colour - faces)
        return (2.5 * self.gate(summary)).sigmoid() * change if self.gated else change, summary.flatten(1)

    def forward(self, faces: Tensor) -> Tensor:
        return faces + self.propose(faces)[0]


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
