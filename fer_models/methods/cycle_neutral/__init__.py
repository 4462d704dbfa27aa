"""Xiao, Zhang, Mao and Huang: facial expression recognition based on style transfer."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from fer_models.checkpoints.config import Card
from fer_models.errors import DataError
from fer_models.methods.base import Method, Readings, copy_rows, named
from fer_models.methods.cycle_neutral.gans import Generators, average_of, repeat_into
from fer_models.methods.cycle_neutral.transfer import CYCLE_GANS, LIPS, WARM_UP, Transfer
from fer_models.methods.layers import conv
from fer_models.training.loop import Batch, Run, Terms, accuracy
from fer_models.training.probe import copy_linear
from fer_models.training.recipe import Recipe, Recipes

FEATURES = Recipes(cpu=Recipe(14, augment=0.6, erase=0.1), gpu=Recipe(100, batch=256), share=0.15)


class CycleNeutral(Method):
    card = Card(
        "CycleGAN neutraliser",
        "Six generators have each learned to remove one expression. The face goes through all six, an"
        " SVM on CNN features judges how neutral each output looks, and the generator that "
        "neutralised the face names its expression.",
        "Xiao, Zhang, Mao and Huang. Facial expression recognition based on style transfer.",
        damage=("occlusion", "rotation"),
    )
    recipes = (FEATURES, WARM_UP, LIPS, CYCLE_GANS)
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
        self.cnn.requires_grad_(False)
        transfer = Transfer(run, self.labels, self.generators, self.cnn[:3], lambda: self.fit_decision(run))
        transfer.share()
        transfer.cycle_gans()
        self.cnn.requires_grad_(True)
        self.fit_decision(run)

    def fit_features(self, run: Run) -> None:
        network = nn.Sequential(self.cnn, self.one_hot)

        def loss(batch: Batch) -> Terms:
            wanted = torch.eye(len(self.labels), device=run.device)[batch["targets"]]
            return {"squared_error": (network(2 * batch["images"] - 1) - wanted).square().sum(1).mean()}

        run.descend("features", network, FEATURES, loss, lambda: run.score(lambda x: network(2 * x - 1)))

    def fit_svm(self, run: Run) -> None:
        from sklearn.svm import LinearSVC  # slow to import, and only training needs it

        features = run.infer(lambda images: self.cnn(2 * images - 1), run.train["images"])
        neutral = run.train["targets"] == self.labels.index("neutral")
        svm = LinearSVC(C=0.01, class_weight="balanced", dual=False).fit(features.cpu(), neutral.cpu())
        self.svm.load_state_dict({"weight": torch.tensor(svm.coef_), "bias": torch.tensor(svm.intercept_)})

    @torch.no_grad()
    def fit_decision(self, run: Run) -> dict[str, float]:
        """Calibrate the margins into class scores, on the validation faces."""
        from sklearn.linear_model import LogisticRegression

        margins, targets = run.infer(self.margins, run.validation["images"]), run.validation["targets"]
        copy_linear(LogisticRegression(alpha=0.01, max_iter=5000).fit(margins.cpu(), targets.cpu()), self.decision)
        return {"validation_accuracy": accuracy(self.decision(margins), targets)}

    def inherit(self, parent: Method) -> None:
        assert isinstance(parent, CycleNeutral)
        super().inherit(parent)
        typical = Generators(1)  # where an expression that the parent lacks starts from
        typical.load_state_dict(average_of(parent.generators, len(parent.expressions)))
        repeat_into(self.generators, typical)
        mine = self.generators.state_dict()
        for key, theirs in parent.generators.state_dict().items():
            if theirs.ndim:
                copy_rows(theirs, parent.expressions, mine[key], self.expressions)

    def rivals(self, images: Tensor) -> dict[str, Tensor]:
        faces = 2 * images - 1
        gates = self.generators.propose(faces.expand(-1, len(self.expressions), -1, -1))[1].flatten(1)
        at = self.labels.index("neutral")  # which wins when no gate opens
        return {
            "own CNN": self.one_hot(self.cnn(faces)),
            "gates alone": torch.cat([gates[:, :at], torch.zeros_like(gates[:, :1]), gates[:, at:]], dim=1),
        }

    def pictures(self, image: Tensor) -> dict[str, Tensor]:
        outputs = dict(zip(self.expressions, ((self.neutralise(2 * image - 1)[0] + 1) / 2).unbind(), strict=True))
        by_verdict = torch.stack([outputs.get(label, image[0, 0]) for label in self.labels])
        generated = {f"Generator: {label}": output for label, output in outputs.items()}
        return {"Neutralised": by_verdict.index_select(0, self.scores(image).argmax(1))[0]} | generated

    def readings(self, image: Tensor) -> Readings:
        return {"Neutrality": named([*self.expressions, "input"], self.margins(image))}
