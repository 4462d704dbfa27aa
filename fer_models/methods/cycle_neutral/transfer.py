"""Training the generators: our warm-up on one shared network, then the paper's CycleGANs."""

import copy
import math
from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from fer_models.methods.cycle_neutral.gans import Discriminators, Generators, average_of, repeat_into
from fer_models.methods.cycle_neutral.pairs import at_rest
from fer_models.methods.published import alike
from fer_models.training.augment import warp
from fer_models.training.loop import Batch, Run, Terms
from fer_models.training.recipe import Recipe, Recipes

TO_NEUTRAL, FROM_NEUTRAL, CYCLE = 1, 5, 10  # the paper's loss weights
PAIRS, UNCHANGED, VERDICT, NAMING = 300, 100, 3, 2  # ours
JUDGED = 3  # the SVM is asked about one face in this many
GAIN, AT_REST = 0.6, 0.5  # a generator is to add this to its own expression's margin, and bring it at least to this
RIVAL = 2  # the weight of a verdict on another expression

_CYCLE = {"learning_rate": 2e-4, "weight_decay": 0, "betas": (0.5, 0.999), "by_class": True}
WARM_UP = Recipes(cpu=alike(30, 64, 3e-3), gpu=Recipe(80, 128, 3e-3), share=0.44)
CYCLE_GANS = Recipes(cpu=alike(8, 84, **_CYCLE), gpu=Recipe(40, 224, **_CYCLE), share=0.38)  # type: ignore[arg-type]
MOST_PAIRS, FEW_PAIRS = 2000, 60  # of each class
PAIRS_SHARE = 0.04  # of the method's time, at most


class Transfer:
    """`faces` puts images in -1..1; `neutrality` is the frozen SVM; `validate` scores the generators."""

    def __init__(
        self,
        run: Run,
        labels: tuple[str, ...],
        generators: Generators,
        faces: Callable[[Tensor], Tensor],
        neutrality: Callable[[Tensor], Tensor],
        validate: Callable[[], dict[str, float]],
    ) -> None:
        self.run, self.generators, self.validate = run, generators, validate
        self.faces, self.neutrality = faces, neutrality
        self.neutral, self.count = labels.index("neutral"), len(labels) - 1
        self.columns = torch.tensor([k for k in range(len(labels)) if k != self.neutral], device=run.device)

        images, targets = run.train["images"], run.train["targets"]
        most = FEW_PAIRS if run.fine_tuning or run.budget == "quick" else MOST_PAIRS
        rested, paired = at_rest(images, targets, labels, most, 60 * PAIRS_SHARE * (run.minutes or math.inf))
        counts, pairs = (torch.bincount(some, minlength=len(labels)) for some in (targets, targets[paired]))
        self.prior = counts / len(targets)
        # The two pictures of a pair are channels, so that they are augmented alike. Each stands for its unpaired like.
        self.train = run.train | {
            "images": torch.cat([images, rested], dim=1),
            "weights": paired * (counts / pairs.clamp(min=1))[targets],
        }

    def descend(self, name: str, module: nn.Module, recipes: Recipes, loss: Callable, validate: Callable) -> None:
        plain, self.run.train = self.run.train, self.train
        self.run.descend(name, module, recipes, loss, validate)
        self.run.train = plain

    def verdict(self, inputs: Tensor, outputs: Tensor, sources: Tensor, own: Tensor) -> Tensor:
        """How far the SVM is from calling each `own` output neutral, and each other what it calls its input.

        `sources` is each output's channel among the inputs. All are moved about a little first.
        """
        with torch.autocast(inputs.device.type, enabled=False):
            seen = 2 * warp((torch.cat([inputs, outputs], dim=1) + 1) / 2, 0.4) - 1
        with torch.no_grad():
            before = self.neutrality(seen[:, : inputs.shape[1]]).float().gather(1, sources)
        wanted = torch.where(own, (before + GAIN).clamp(min=AT_REST), before)
        return torch.where(own, 1, RIVAL) * (self.neutrality(seen[:, inputs.shape[1] :]).float() - wanted).square()

    def share(self) -> None:
        """Most of what the generators must learn is the same, so train one with a last layer for each, and copy it."""
        shared = Generators(1, self.generators.gated, heads=self.count)
        naming = nn.Linear(shared.WIDTH, self.count + 1)  # teaches the encoder what to look for, and is then dropped
        if not self.run.fresh:  # the generators began as copies of one, so their mean is a generator too
            own = {key: t for key, t in self.generators.state_dict().items() if key.startswith(shared.HEADS)}
            shared.load_state_dict(average_of(self.generators, self.count) | own)

        def loss(batch: Batch) -> Terms:
            faces, rested = self.faces(batch["images"]).chunk(2, dim=1)
            outputs, shown, summary = shared.propose(faces)
            own, judged = batch["targets"][:, None] == self.columns, len(faces) // JUDGED
            # Its own generator, if it has one, and another.
            chosen = (own + torch.rand_like(own, dtype=faces.dtype))[:judged].topk(min(2, self.count)).indices
            shown = shown[:judged].take_along_dim(chosen[..., None, None], 1)
            verdict = self.verdict(faces[:judged], shown, 0 * chosen, own[:judged].gather(1, chosen))
            return {
                "pairs": PAIRS * (own * batch["weights"][:, None] * _size(outputs - rested)).sum(1).mean(),
                "unchanged": UNCHANGED * (~own * _size(outputs - faces)).sum(1).mean(),
                "verdict": VERDICT * verdict.mean(),
                "naming": NAMING * F.cross_entropy(naming(summary), batch["targets"], label_smoothing=0.1),
            }

        def validate() -> dict[str, float]:
            repeat_into(self.generators, shared)
            return self.validate()

        self.descend("warm-up", nn.ModuleList([shared, naming]), WARM_UP, loss, validate)
        repeat_into(self.generators, shared)  # a resumed stage may have had no epoch left to validate

    def cycle_gans(self) -> None:
        """One CycleGAN for each expression, all in one step. A generator is a channel, and so is a class."""
        back, on_neutral, on_expression = copy.deepcopy(self.generators), *map(Discriminators, [self.count] * 2)
        back.paint[0].reset_parameters()  # type: ignore[operator]

        def dealt(column: Tensor) -> Tensor:
            return column.reshape(self.count + 1, -1, *column.shape[1:]).transpose(0, 1)

        def loss(batch: Batch) -> Terms:
            self.generators.eval()  # these batches are not like the faces that their batch norms will meet
            faces, rested = dealt(self.faces(batch["images"])).unbind(2)
            rows = torch.arange(len(faces), device=faces.device)[:, None]
            other = (self.columns + torch.randint_like(rows, 1, self.count + 1)) % (self.count + 1)
            own, neutral = faces[:, self.columns], faces[:, self.neutral, None].repeat(1, self.count, 1, 1)
            posed = back(neutral).float()
            outputs, shown, _ = self.generators.propose(torch.cat([own, faces[rows, other], posed]))
            neutralised, left, returned = outputs.chunk(3)
            # This half of the cycle trains only the way back, or the smile would be kept as a ghost.
            restored = back(neutralised.detach())
            to_neutral, neutral_critics = on_neutral.losses(neutral, neutralised)
            from_neutral, expression_critics = on_expression.losses(own, posed)

            # Every class fills as much of the batch, so our terms weigh each by how common it is.
            sources, judged = torch.cat([self.columns.expand_as(other), other], dim=1), -(-len(faces) // 2)
            own_weights, other_weights = ((self.count + 1) * self.prior[sources]).chunk(2, dim=1)
            is_own = torch.arange(2 * self.count, device=faces.device) < self.count
            shown = torch.cat(shown.chunk(3)[:2], dim=1)[:judged]
            verdict = self.verdict(faces[:judged], shown, sources[:judged], is_own)
            pair_weights = own_weights * dealt(batch["weights"])[:, self.columns]
            return {
                "to_neutral": TO_NEUTRAL * to_neutral,
                "from_neutral": FROM_NEUTRAL * from_neutral,
                "cycle": CYCLE * (F.l1_loss(restored, own) + F.l1_loss(returned, neutral)),
                "discriminators": neutral_critics + expression_critics,
                "pairs": PAIRS * (pair_weights * _size(neutralised - rested[:, self.columns])).mean(),
                "unchanged": UNCHANGED * self.count * (other_weights * _size(left - faces[rows, other])).mean(),
                "verdict": VERDICT * (torch.cat([own_weights, other_weights], dim=1)[:judged] * verdict).mean(),
            }

        networks = nn.ModuleList([self.generators, back, on_neutral, on_expression])
        self.descend("cycle-gans", networks, CYCLE_GANS, loss, self.validate)


def _size(change: Tensor) -> Tensor:
    """Of each picture of (N, C, H, W)."""
    return change.square().mean((2, 3))
