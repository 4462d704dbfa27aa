"""Xiao, Zhang, Mao and Huang: facial expression recognition based on style transfer."""

from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from typing import Any, ClassVar

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from fer_models.checkpoints.config import Card
from fer_models.errors import DataError
from fer_models.methods.base import Method, Readings, copy_rows, named
from fer_models.methods.cycle_neutral.gans import Generators, average_of, repeat_into
from fer_models.methods.cycle_neutral.transfer import CYCLE_GANS, WARM_UP, Transfer
from fer_models.methods.layers import conv
from fer_models.methods.published import DAMAGE, Published, alike
from fer_models.training.loop import Batch, Run, Terms, accuracy
from fer_models.training.recipe import Recipe, Recipes

FEATURES = Recipes(cpu=alike(14), gpu=Recipe(100, batch=256), share=0.14)
WATCHED = 1000  # validation faces scored along the way


class CycleNeutral(Published):
    card = Card(
        "CycleGAN neutraliser",
        "Six generators have each learned to remove one expression. The face goes through all six, an"
        " SVM on CNN features judges how neutral each output looks, and the generator that "
        "neutralised the face names its expression.",
        "Xiao, Zhang, Mao and Huang. Facial expression recognition based on style transfer.",
        damage=DAMAGE,
    )
    recipes = (FEATURES, WARM_UP, CYCLE_GANS)
    new_options: ClassVar[dict[str, Any]] = Published.new_options | {"gated": False}
    label_rows = ("one_hot.",)

    def __init__(self, labels: Sequence[str], levels: bool = False, gated: bool = True) -> None:
        super().__init__(labels, levels=levels, gated=gated)
        if "neutral" not in labels:
            raise DataError("cycle_neutral turns expressions into neutral faces, so it needs a neutral class.")
        self.expressions = [label for label in labels if label != "neutral"]
        self.generators = Generators(len(self.expressions), gated)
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

    def faces(self, images: Tensor) -> Tensor:
        """As the networks take them, in -1..1."""
        return (2 * self.levelled(images) - 1).clamp(-1, 1)

    def neutralise(self, faces: Tensor) -> Tensor:
        """One face (N, 1, H, W) in -1..1 through every generator."""
        return self.generators(faces.expand(-1, len(self.expressions), -1, -1)).clamp(-1, 1)

    def neutrality(self, faces: Tensor) -> Tensor:
        """The SVM's margin for each channel of (N, C, H, W)."""
        return self.svm(self.cnn(faces.flatten(0, 1)[:, None])).view(-1, faces.shape[1])

    def margins(self, images: Tensor) -> Tensor:
        """How neutral each generator's output is, and last the input itself."""
        faces = self.faces(images)
        return self.neutrality(torch.cat([self.neutralise(faces), faces], dim=1))

    def scores(self, images: Tensor) -> Tensor:
        return self.decision(self.margins(images))

    def fit(self, run: Run) -> None:
        self.eval()  # each stage switches only its own networks to training
        self.fit_features(run)
        self.fit_svm(run)
        judge = nn.ModuleList([self.cnn, self.svm]).requires_grad_(False)
        validate = partial(self.fit_decision, run, WATCHED)
        transfer = Transfer(run, self.labels, self.generators, self.faces, self.neutrality, validate)
        transfer.share()
        transfer.cycle_gans()
        judge.requires_grad_(True)
        self.fit_decision(run)

    def fit_features(self, run: Run) -> None:
        network = nn.Sequential(self.cnn, self.one_hot)

        def loss(batch: Batch) -> Terms:
            wanted = torch.eye(len(self.labels), device=run.device)[batch["targets"]]
            return {"squared_error": (network(self.faces(batch["images"])) - wanted).square().sum(1).mean()}

        run.descend("features", network, FEATURES, loss, lambda: run.score(lambda x: network(self.faces(x))))

    def fit_svm(self, run: Run) -> None:
        from sklearn.svm import LinearSVC  # slow to import, and only training needs it

        features = run.infer(lambda images: self.cnn(self.faces(images)), run.train["images"])
        neutral = run.train["targets"] == self.labels.index("neutral")
        svm = LinearSVC(C=0.01, class_weight="balanced", dual=False).fit(features.cpu(), neutral.cpu())
        self.svm.load_state_dict({"weight": torch.tensor(svm.coef_), "bias": torch.tensor(svm.intercept_)})

    def fit_decision(self, run: Run, most: int | None = None) -> dict[str, float]:
        """The most neutral output names the expression, unless the input is neutral enough itself.

        Three numbers are fitted on the validation faces: one scale for all the outputs' margins, and a scale and an
        offset for the input's.
        """
        margins, targets = run.infer(self.margins, run.validation["images"][:most]), run.validation["targets"][:most]
        fitted, names = torch.ones(3, device=run.device, requires_grad=True), [*self.expressions, "neutral"]
        order = torch.eye(len(names), device=run.device)[[names.index(label) for label in self.labels]]

        def layer() -> dict[str, Tensor]:
            return {"weight": order * fitted[order[:, -1:].long()], "bias": order[:, -1] * fitted[2]}

        def loss() -> Tensor:
            fitted.grad = None
            value = F.cross_entropy(F.linear(margins, **layer()), targets) + 1e-4 * (fitted - 1).square().sum()
            value.backward()
            return value

        torch.optim.LBFGS([fitted], max_iter=100, line_search_fn="strong_wolfe").step(loss)
        self.decision.load_state_dict(layer())
        return {"validation_accuracy": accuracy(self.decision(margins), targets)}

    def inherit(self, parent: Method) -> None:
        assert isinstance(parent, CycleNeutral)
        super().inherit(parent)
        typical = Generators(1, self.generators.gated)  # where an expression that the parent lacks starts from
        typical.load_state_dict(average_of(parent.generators, len(parent.expressions)), strict=False)
        repeat_into(self.generators, typical)
        mine = self.generators.state_dict()
        for key, theirs in parent.generators.state_dict().items():
            if theirs.ndim and key in mine:
                copy_rows(theirs, parent.expressions, mine[key], self.expressions)

    def rivals(self, images: Tensor) -> dict[str, Tensor]:
        faces = self.faces(images)
        sizes = (self.neutralise(faces) - faces).abs().mean((2, 3))
        at = self.labels.index("neutral")
        neutral = 2.0 * (self.scores(images).argmax(1, keepdim=True) == at)  # more than any change
        return {
            "own CNN": self.one_hot(self.cnn(faces)),
            "largest change": torch.cat([sizes[:, :at], neutral, sizes[:, at:]], dim=1),
        }

    def pictures(self, image: Tensor) -> dict[str, Tensor]:
        """In the face's own light and contrast."""
        faces = self.faces(image)
        contrast = image.std() / (faces.std() + 1e-6) if self.options["levels"] else 0.5
        relit = (image + contrast * (self.neutralise(faces) - faces)).clamp(0, 1)
        outputs = dict(zip(self.expressions, relit[0].unbind(), strict=True))
        by_verdict = torch.stack([outputs.get(label, image[0, 0]) for label in self.labels])
        generated = {f"Generator: {label}": output for label, output in outputs.items()}
        return {"Neutralised": by_verdict.index_select(0, self.scores(image).argmax(1))[0]} | generated

    def readings(self, image: Tensor) -> Readings:
        return {"Neutrality": named([*self.expressions, "input"], self.margins(image))}
