"""Xiao, Zhang, Mao and Huang: facial expression recognition based on style transfer."""

from collections.abc import Sequence
from itertools import pairwise

import torch
import torch.nn.functional as F
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC
from torch import Tensor, nn

from fer_models.checkpoint import Card
from fer_models.errors import DataError
from fer_models.methods.base import Method, copy_rows, named
from fer_models.methods.cycle_neutral.gans import Discriminators, Generators, NeutralMouths, opening, repeat_into
from fer_models.methods.layers import conv
from fer_models.training.loop import Batch, Run, Terms, accuracy
from fer_models.training.recipe import Recipe, Recipes

TO_NEUTRAL, FROM_NEUTRAL, CYCLE = 1, 5, 10  # the paper's loss weights
UNCHANGED, ROUGH_PAIRS, GATE = 2, 60, 2  # ours

FEATURES = Recipes(cpu=Recipe(14, augment=0.6, erase=0.1), gpu=Recipe(100, batch=256))
WARM_UP = Recipes(
    cpu=Recipe(12, 64, 3e-3, betas=(0.8, 0.99), augment=0.4, erase=0),
    gpu=Recipe(80, 128, 3e-3, betas=(0.8, 0.99), augment=0.7, erase=0),
)
SHARPEN = Recipes(
    cpu=Recipe(4, 64, 1e-3, betas=(0.5, 0.99), augment=0.4, erase=0),
    gpu=Recipe(40, 128, 1e-3, betas=(0.5, 0.99), augment=0.7, erase=0),
)
CYCLE_GANS = Recipes(
    cpu=Recipe(2, 112, 2e-4, weight_decay=0, betas=(0.5, 0.999), augment=0.4, erase=0, by_class=True),
    gpu=Recipe(40, 224, 2e-4, weight_decay=0, betas=(0.5, 0.999), augment=0.7, erase=0, by_class=True),
)


class CycleNeutral(Method):
    card = Card(
        "CycleGAN neutraliser",
        "Six generators have each learned to remove one expression. The face goes through all six, an"
        " SVM on CNN features judges how neutral each output looks, and the generator that "
        "neutralised the face names its expression.",
        "Xiao, Zhang, Mao and Huang. Facial expression recognition based on style transfer.",
    )
    label_rows = ("one_hot.",)

    def __init__(self, labels: Sequence[str]) -> None:
        super().__init__(labels)
        if "neutral" not in labels:
            raise DataError("cycle_neutral turns expressions into neutral faces, so it needs a neutral class.")
        self.expressions = [label for label in labels if label != "neutral"]
        self.generators = Generators(len(self.expressions))
        widths = pairwise((1, 32, 64, 128, 256, 512))
        self.cnn = nn.Sequential(
            *(nn.Sequential(conv(inputs, outputs), nn.MaxPool2d(2)) for inputs, outputs in widths),
            nn.Flatten(),
            nn.Linear(512, 512),
            nn.ReLU(),
            nn.Dropout(0.5),
        )
        self.one_hot = nn.Linear(512, len(labels))  # trains the features, and takes no part in the decision
        self.svm = nn.Linear(512, 1)  # above zero is neutral
        self.decision = nn.Linear(len(labels), len(labels))

    def neutralise(self, faces: Tensor) -> Tensor:
        """One face (N, 1, H, W) in -1..1 through every generator."""
        return self.generators(faces.expand(-1, len(self.expressions), -1, -1)).clamp(-1, 1)

    def neutrality(self, faces: Tensor) -> Tensor:
        """The SVM's margin for each channel of (N, C, H, W)."""
        return self.svm(self.cnn(faces.flatten(0, 1)[:, None])).view(-1, faces.shape[1])

    def margins(self, images: Tensor) -> Tensor:
        """How neutral each generator's output is, and last the input itself."""
        faces = 2 * images - 1
        return self.neutrality(torch.cat([self.neutralise(faces), faces], dim=1))

    def scores(self, images: Tensor) -> Tensor:
        return self.decision(self.margins(images))

    def fit(self, run: Run) -> None:
        self.eval()  # each stage switches only its own networks to training
        self.fit_features(run)
        self.fit_svm(run)
        mouths = NeutralMouths(2 * run.train["images"][run.train["targets"] == self.labels.index("neutral")] - 1)
        columns = torch.tensor([self.labels.index(label) for label in self.expressions], device=run.device)
        on_neutral = Discriminators(len(self.expressions))
        if not run.fine_tuning:
            self.warm_up(run, mouths, columns, on_neutral)
        self.fit_generators(run, mouths, columns, on_neutral)
        self.fit_decision(run)

    def fit_features(self, run: Run) -> None:
        network = nn.Sequential(self.cnn, self.one_hot)

        def loss(batch: Batch) -> Terms:
            wanted = F.one_hot(batch["targets"], len(self.labels))
            return {"squared_error": (network(2 * batch["images"] - 1) - wanted).square().sum(1).mean()}

        run.descend("features", network, FEATURES, loss, lambda: run.score(lambda x: network(2 * x - 1)))

    def fit_svm(self, run: Run) -> None:
        features = run.infer(lambda images: self.cnn(2 * images - 1), run.train["images"])
        neutral = run.train["targets"] == self.labels.index("neutral")
        svm = LinearSVC(C=0.01, class_weight="balanced", dual=False).fit(features.cpu(), neutral.cpu())
        self.svm.load_state_dict({"weight": torch.tensor(svm.coef_), "bias": torch.tensor(svm.intercept_)})

    def warm_up(self, run: Run, mouths: NeutralMouths, columns: Tensor, on_neutral: Discriminators) -> None:
        """Ours: most of what the generators must learn is the same, so train one and copy it."""
        count = len(self.expressions)
        shared, critic = Generators(1), Discriminators(1)
        shared.gate = nn.Conv2d(shared.gate.in_channels, count, 1)
        share = (run.train["targets"][:, None] == columns).float().mean(0)

        def gate(odds: Tensor, batch: Batch) -> Tensor:
            own = (batch["targets"][:, None] == columns).float()
            return 2 * GATE * F.binary_cross_entropy_with_logits(odds.flatten(1).float(), own, pos_weight=1 / share - 1)

        def rough(batch: Batch) -> Terms:
            faces = 2 * batch["images"] - 1
            before, after = mouths.pair(faces)
            change, odds = shared.propose(torch.cat([before, faces]), painted=len(faces))
            to_neutral, critic_loss = critic.losses(after, before + change)
            return {
                "pairs": ROUGH_PAIRS * F.l1_loss(before + change, after),
                "gate": gate(odds[len(faces) :], batch),
                "to_neutral": TO_NEUTRAL * to_neutral,
                "discriminators": critic_loss,
            }

        def sharp(batch: Batch) -> Terms:
            """An L1 loss leaves a blur where the lips might be, so now the discriminator leads, on real faces."""
            faces = 2 * batch["images"] - 1
            before, after = mouths.pair(faces)
            change, odds = shared.propose(torch.cat([before, faces]))
            made_up, real = change.chunk(2)
            to_neutral, critic_loss = critic.losses(after, faces + real)
            return mouths.terms(before + made_up, after, real) | {
                "gate": gate(odds[len(faces) :], batch) / 2,
                "to_neutral": TO_NEUTRAL * to_neutral,
                "discriminators": critic_loss,
            }

        def copy_out() -> dict[str, float]:
            repeat_into(self.generators, shared)
            return self.fit_decision(run)

        both = nn.ModuleList([shared, critic])
        run.descend("warm-up", both, WARM_UP, rough, copy_out)
        run.descend("sharpen", both, SHARPEN, sharp, copy_out)
        repeat_into(self.generators, shared)  # a resumed stage may have had no epoch left to run
        repeat_into(on_neutral, critic)

    def fit_generators(self, run: Run, mouths: NeutralMouths, columns: Tensor, on_neutral: Discriminators) -> None:
        count = len(self.expressions)
        back, on_expression = Generators(count), Discriminators(count)

        def deal(batch: Batch) -> tuple[Tensor, Tensor, Tensor]:
            """For each generator, as a channel: its own expression, a mix of the other classes, and neutral."""
            faces = (2 * batch["images"] - 1).view(len(self.labels), -1, 48, 48).transpose(0, 1)
            rows = torch.arange(len(faces), device=run.device)[:, None]
            others = faces[rows, (columns + torch.randint_like(rows, 1, len(self.labels))) % len(self.labels)]
            return faces[:, columns], others, faces[:, [self.labels.index("neutral")] * count]

        def guided(own: Tensor, others: Tensor, *more: Tensor) -> tuple[Terms, list[Tensor]]:
            """Our terms, and the ungated outputs for `own` and `more`. One pass, for batch norm's sake."""
            before, after = mouths.pair(own)
            inputs = [before, others, own, *more]
            change, odds = (part.float().split(len(own)) for part in self.generators.propose(torch.cat(inputs)))
            terms = mouths.terms(before + change[0], after, change[2]) | {
                "unchanged": UNCHANGED * (opening(odds[1]) * change[1]).abs().mean(),
                "gate": GATE * (F.softplus(odds[1]) + F.softplus(-odds[2])).mean(),
            }
            return terms, [face + changed for face, changed in zip(inputs[2:], change[2:], strict=True)]

        def cycle_gan(batch: Batch) -> Terms:
            own, others, neutral = deal(batch)
            posed = neutral + back.propose(neutral)[0]
            terms, (neutralised, returned) = guided(own, others, posed)
            # This half of the cycle trains only the way back, or the smile would be kept as a ghost.
            restored = neutralised.detach() + back.propose(neutralised.detach())[0]
            to_neutral, neutral_critic = on_neutral.losses(neutral, neutralised)
            from_neutral, expression_critic = on_expression.losses(own, posed)
            return terms | {
                "to_neutral": TO_NEUTRAL * to_neutral,
                "from_neutral": FROM_NEUTRAL * from_neutral,
                "cycle": CYCLE * (F.l1_loss(restored, own) + F.l1_loss(returned, neutral)),
                "discriminators": neutral_critic + expression_critic,
            }

        networks = nn.ModuleList([self.generators, back, on_neutral, on_expression])
        run.descend("cycle-gans", networks, CYCLE_GANS, cycle_gan, lambda: self.fit_decision(run))

    @torch.no_grad()
    def fit_decision(self, run: Run) -> dict[str, float]:
        """Calibrate the margins into class scores, on faces that the networks were not trained on."""
        margins, targets = run.infer(self.margins, run.validation["images"]), run.validation["targets"]
        fitted = LogisticRegression(max_iter=1000).fit(margins.cpu(), targets.cpu())
        for parameter, values in ((self.decision.weight, fitted.coef_), (self.decision.bias, fitted.intercept_)):
            # With two classes scikit-learn scores only the second, against zero.
            parameter.zero_()[-len(values) :] = torch.tensor(values).to(parameter)
        return {"validation_accuracy": accuracy(self.decision(margins), targets)}

    def inherit(self, parent: Method) -> None:
        assert isinstance(parent, CycleNeutral)
        super().inherit(parent)
        mine = self.generators.state_dict()
        for key, theirs in parent.generators.state_dict().items():
            if theirs.ndim:
                copy_rows(theirs, parent.expressions, mine[key], self.expressions)

    def heat_layer(self) -> nn.Module:
        return self.cnn[2]

    def pictures(self, image: Tensor) -> dict[str, Tensor]:
        outputs = dict(zip(self.expressions, (self.neutralise(2 * image - 1)[0] + 1) / 2, strict=True))
        verdict = self.labels[int(self.scores(image).argmax())]
        generated = {f"Generator: {label}": output for label, output in outputs.items()}
        return {"Neutralised": outputs.get(verdict, image[0, 0])} | generated

    def readings(self, image: Tensor) -> dict[str, dict[str, float]]:
        return {"Neutrality": named([*self.expressions, "input"], self.margins(image))}
