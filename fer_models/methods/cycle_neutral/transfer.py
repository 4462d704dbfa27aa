"""Training the generators: our two stages on one shared network, then the paper's CycleGANs."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from fer_models.methods.cycle_neutral.gans import Discriminators, Generators, average_of, opening, repeat_into
from fer_models.methods.cycle_neutral.pairs import Pairs, frontal
from fer_models.training.loop import Batch, Run, Terms
from fer_models.training.recipe import Recipe, Recipes

TO_NEUTRAL, FROM_NEUTRAL, CYCLE = 1, 5, 10  # the paper's loss weights
PAIRS, PERCEPTUAL, UNCHANGED, GATE = 60, 60, 2, 2  # ours

WARM_UP = Recipes(
    cpu=Recipe(12, 64, 3e-3, betas=(0.8, 0.99), augment=0.4, erase=0),
    gpu=Recipe(80, 128, 3e-3, betas=(0.8, 0.99), augment=0.7, erase=0),
    share=0.25,
)
LIPS = Recipes(
    cpu=Recipe(4, 64, 3e-3, augment=0.4, erase=0), gpu=Recipe(40, 128, 3e-3, augment=0.7, erase=0), share=0.1
)
CYCLE_GANS = Recipes(
    cpu=Recipe(1, 112, 2e-4, weight_decay=0, betas=(0.5, 0.999), augment=0.4, erase=0, by_class=True),
    gpu=Recipe(40, 224, 2e-4, weight_decay=0, betas=(0.5, 0.999), augment=0.7, erase=0, by_class=True),
    share=0.5,
)


class Transfer:
    """`features` is the frozen CNN's first blocks; `validate` scores the generators as they now are."""

    def __init__(
        self,
        run: Run,
        labels: tuple[str, ...],
        generators: Generators,
        features: nn.Module,
        validate: Callable[[], dict[str, float]],
    ) -> None:
        self.run, self.generators, self.features, self.validate = run, generators, features, validate
        self.neutral, self.count = labels.index("neutral"), len(labels) - 1
        self.columns = torch.tensor([k for k in range(len(labels)) if k != self.neutral], device=run.device)
        self.faces = [2 * run.train["images"][run.train["targets"] == k] - 1 for k in range(len(labels))]
        straight = [frontal(faces) for faces in self.faces]
        self.pairs = Pairs(straight.pop(self.neutral), torch.cat(straight))
        self.on_neutral = Discriminators(self.count)

    def closeness(self, output: Tensor, after: Tensor) -> Terms:
        """L1 alone leaves a blur where the lips might be. The CNN's features ask for lips."""
        mine, wanted = (self.features(faces.flatten(0, 1)[:32, None]).float() for faces in (output, after))
        return {"pairs": PAIRS * F.l1_loss(output, after), "perceptual": PERCEPTUAL * F.mse_loss(mine, wanted)}

    def share(self) -> None:
        """Most of what the generators must learn is the same, so train one, with every gate, and copy it."""
        shared, critic = Generators(1), Discriminators(1)
        shared.gate = nn.Conv2d(shared.gate.in_channels, self.count, 1)
        prior = (self.run.train["targets"][:, None] == self.columns).float().mean(0)
        any_pose = Pairs(self.faces[self.neutral], self.pairs.expressive)

        def paint(before: Tensor, batch: Batch) -> tuple[Tensor, Terms]:
            change, odds = shared.propose(torch.cat([before, 2 * batch["images"] - 1]), painted=len(before))
            odds, own = odds[len(before) :].flatten(1).float(), (batch["targets"][:, None] == self.columns).float()
            gate = F.binary_cross_entropy_with_logits(odds, own, pos_weight=1 / prior - 1)
            return before + change, {"gate": 2 * GATE * gate}

        def warm_up(batch: Batch) -> Terms:
            before, after = any_pose.matching(2 * batch["images"] - 1)
            output, terms = paint(before, batch)
            to_neutral, critics = critic.losses(after, output)
            pairs = PAIRS * F.l1_loss(output, after)
            return terms | {"pairs": pairs, "to_neutral": TO_NEUTRAL * to_neutral, "discriminators": critics}

        def lips(batch: Batch) -> Terms:
            before, after = self.pairs.draw(batch["images"][::2].shape)
            output, terms = paint(before, batch)
            return terms | self.closeness(output, after)

        def validate() -> dict[str, float]:
            repeat_into(self.generators, shared)
            return self.validate()

        if not self.run.fresh:  # the generators began as copies of one, so their mean is a generator too
            gates = self.generators.gate.state_dict(prefix="gate.")
            shared.load_state_dict(average_of(self.generators, self.count) | gates)
        else:
            self.run.descend("warm-up", nn.ModuleList([shared, critic]), WARM_UP, warm_up, validate)
        self.run.descend("lips", shared, LIPS, lips, validate)
        repeat_into(self.generators, shared)  # a resumed stage may have had no epoch left to validate
        repeat_into(self.on_neutral, critic)

    def deal(self, batch: Batch) -> tuple[Tensor, Tensor, Tensor]:
        """For each generator, as a channel: its own expression, a mix of the other classes, and neutral."""
        faces = (2 * batch["images"] - 1).view(self.count + 1, -1, 48, 48).transpose(0, 1)
        rows = torch.arange(len(faces), device=faces.device)[:, None]
        others = faces[rows, (self.columns + torch.randint_like(rows, 1, self.count + 1)) % (self.count + 1)]
        return faces[:, self.columns], others, faces[:, self.neutral, None].repeat(1, self.count, 1, 1)

    def cycle_gans(self) -> None:
        """One CycleGAN for each expression, all in one step."""
        back, on_expression = Generators(self.count), Discriminators(self.count)

        def loss(batch: Batch) -> Terms:
            own, others, neutral = self.deal(batch)
            before, after = self.pairs.draw(own.shape)
            posed = neutral + back.propose(neutral)[0]
            inputs = torch.cat([own, posed, before, others])  # one pass, for batch norm's sake
            change, odds = (part.float() for part in self.generators.propose(inputs))
            neutralised, returned, output, _ = (inputs + change).chunk(4)
            own_odds, _, _, other_odds = odds.chunk(4)
            # This half of the cycle trains only the way back, or the smile would be kept as a ghost.
            restored = neutralised.detach() + back.propose(neutralised.detach())[0]
            to_neutral, neutral_critics = self.on_neutral.losses(neutral, neutralised)
            from_neutral, expression_critics = on_expression.losses(own, posed)
            return self.closeness(output, after) | {
                "to_neutral": TO_NEUTRAL * to_neutral,
                "from_neutral": FROM_NEUTRAL * from_neutral,
                "cycle": CYCLE * (F.l1_loss(restored, own) + F.l1_loss(returned, neutral)),
                "discriminators": neutral_critics + expression_critics,
                "unchanged": UNCHANGED * (opening(other_odds) * change.chunk(4)[3]).abs().mean(),
                "gate": GATE * (F.softplus(other_odds) + F.softplus(-own_odds)).mean(),
            }

        networks = nn.ModuleList([self.generators, back, self.on_neutral, on_expression])
        self.run.descend("cycle-gans", networks, CYCLE_GANS, loss, self.validate)
