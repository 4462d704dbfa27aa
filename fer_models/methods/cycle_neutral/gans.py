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


def opening(odds: Tensor) -> Tensor:
    """How much of its change a generator makes. Steep, since half a change leaves a double mouth."""
    return (2.5 * odds).sigmoid()


class Generators(nn.Module):
    """Several generators as one grouped network: channel k of the input goes through generator k."""

    def __init__(self, count: int) -> None:
        super().__init__()
        self.down24 = conv(4, 32, groups=count)
        self.down12 = conv(32, 64, stride=2, groups=count)
        self.down6 = conv(64, 96, stride=2, groups=count)
        self.residual = nn.Sequential(conv(96, 96, groups=count), conv(96, 96, groups=count))
        self.up12 = nn.Sequential(conv(96, 4 * 64, 1, groups=count), nn.PixelShuffle(2))
        self.up24 = nn.Sequential(conv(64, 64, groups=count), conv(64, 4 * 32, 1, groups=count), nn.PixelShuffle(2))
        self.refine = conv(32, 32, groups=count)
        self.paint = nn.Sequential(nn.Conv2d(32 * count, 8 * count, 1, groups=count), nn.PixelShuffle(2))
        self.gate = nn.Conv2d(96 * count, count, 1, groups=count)

    def propose(self, faces: Tensor, painted: int | None = None) -> tuple[Tensor, Tensor]:
        """The change that each generator would make, and the log-odds that the face is its to change.

        With `painted`, only that many of the first faces get a change worked out.
        """
        x24 = self.down24(F.pixel_unshuffle(faces, 2))
        x12 = self.down12(x24)
        x6 = self.down6(x12)
        x6 = x6 + self.residual(x6)
        decoded = self.refine(x24[:painted] + self.up24(x12[:painted] + self.up12(x6[:painted])))
        colour, mask = self.paint(decoded).unflatten(1, (-1, 2)).unbind(2)
        return (mask - 1).sigmoid() * (colour - faces[:painted]), self.gate(x6.mean((2, 3), keepdim=True))

    def forward(self, faces: Tensor) -> Tensor:
        change, odds = self.propose(faces)
        return faces + opening(odds) * change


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
