"""The networks of the CycleGANs, and the made-up pairs that guide them."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.func import functional_call

from fer_models.methods.layers import conv

PAIRS, SAME_PERSON = 10, 30  # loss weights


def repeat_into(grouped: nn.Module, single: nn.Module) -> None:
    """Make every group of a grouped network a copy of one network."""
    wanted = grouped.state_dict()
    for key, value in single.state_dict().items():
        wanted[key].copy_(torch.cat([value] * (len(wanted[key]) // len(value))) if value.ndim else value)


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


class NeutralMouths:
    """Ours: made-up before-and-after pairs, from an expression's mouth pasted onto a like neutral face.

    From the adversarial terms alone, generators need far longer to find that the mouth is what matters.
    """

    def __init__(self, neutral: Tensor) -> None:
        y, x = torch.meshgrid(*[torch.arange(48, device=neutral.device) + 0.5] * 2, indexing="ij")
        radius = (((x - 24) / 16) ** 2 + ((y - 37) / 10) ** 2).sqrt().flatten()
        self.mouth = ((1.15 - radius) / 0.35).clamp(0, 1)
        # Match on what surrounds the mouth, which fixes the pose and the light; a little on the mouth too.
        self.context = (1 - 0.8 * self.mouth) * (-(((x - 24) / 20) ** 2 + ((y - 32) / 18) ** 2)).exp().flatten()
        self.context /= self.context.sum()
        self.pool = self.standardise(torch.cat([neutral, neutral.flip(3)]).flatten(1))[0]

    def standardise(self, faces: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        mean = (faces * self.context).sum(1, keepdim=True)
        spread = ((faces - mean).square() * self.context).sum(1, keepdim=True).sqrt() + 1e-3
        return (faces - mean) / spread, mean, spread

    def pair(self, faces: Tensor) -> tuple[Tensor, Tensor]:
        """A matching neutral face wearing each face's mouth, and that neutral face as it really is."""
        flat = faces.reshape(-1, 48 * 48)
        standard, mean, spread = self.standardise(flat)
        nearest = ((standard * self.context) @ self.pool.T).topk(min(4, len(self.pool))).indices
        chosen = nearest.gather(1, torch.randint_like(nearest[:, :1], nearest.shape[1]))[:, 0]
        neutral = (self.pool[chosen] * spread + mean).clamp(-1, 1)
        return torch.lerp(neutral, flat, self.mouth).view(faces.shape), neutral.view(faces.shape)

    def terms(self, output: Tensor, after: Tensor, real_change: Tensor) -> dict[str, Tensor]:
        """Get the made-up pairs right, and change little but the mouth of a real face."""
        elsewhere = (real_change * (1 - self.mouth.view(48, 48))).abs().mean()
        return {"pairs": PAIRS * F.l1_loss(output, after), "same_person": SAME_PERSON * elsewhere}
