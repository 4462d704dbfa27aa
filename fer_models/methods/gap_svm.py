"""Qiao, Hou and Liu: an improved convolutional network combined with a support vector machine."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from fer_models.checkpoints.config import Card
from fer_models.methods.base import Readings, named, softmax_loss
from fer_models.methods.layers import conv
from fer_models.methods.published import DAMAGE, Published, alike
from fer_models.training.loop import Run
from fer_models.training.recipe import Recipe, Recipes

SOFTMAX = Recipes(cpu=alike(30, batch=64, learning_rate=3e-3), gpu=Recipe(200, batch=256))
SVM_SAMPLES = 10_000  # most become support vectors, and each of those is stored and compared with


class RbfSvm(nn.Module):
    """One-against-rest RBF SVMs over one shared table of support vectors."""

    vectors: Tensor
    weights: Tensor
    intercepts: Tensor
    gamma: Tensor

    def __init__(self, vectors: int, features: int, classes: int) -> None:
        super().__init__()
        self.register_buffer("vectors", torch.zeros(vectors, features))
        self.register_buffer("weights", torch.zeros(vectors, classes))
        self.register_buffer("intercepts", torch.zeros(classes))
        self.register_buffer("gamma", torch.ones(1))

    def forward(self, x: Tensor) -> Tensor:
        with torch.autocast(x.device.type, enabled=False):
            x = x.float()
            distances = x.square().sum(1, keepdim=True) - 2 * x @ self.vectors.T + self.vectors.square().sum(1)
            return (-self.gamma * distances).exp() @ self.weights + self.intercepts

    def fit(self, features: Tensor, targets: Tensor) -> None:
        from sklearn.svm import SVC  # slow to import, and only training needs it

        x, y = features.cpu().numpy(), targets.cpu().numpy()
        gamma = 1 / max(x.var(0).sum(), 1e-4)  # barely trained features are all alike, and this must fit fp16
        machines = [SVC(gamma=gamma, cache_size=1000).fit(x, y == k) for k in range(len(self.intercepts))]
        weights = np.zeros((len(x), len(machines)))
        for column, machine in zip(weights.T, machines, strict=True):
            column[machine.support_] = machine.dual_coef_[0]
        used = weights.any(1)
        self.vectors, self.weights = features.new_tensor(x[used]), features.new_tensor(weights[used])
        self.intercepts = features.new_tensor([machine.intercept_[0] for machine in machines])
        self.gamma = features.new_tensor([gamma])


def block(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(conv(inputs, outputs), conv(outputs, outputs), nn.MaxPool2d(2), nn.Dropout2d(0.05))


class GapSvm(Published):
    card = Card(
        "CNN + SVM",
        "Six small convolutions and global average pooling turn the face into 128 numbers. One RBF "
        "support vector machine per expression scores them against the rest, and the widest margin "
        "wins.",
        "Qiao, Hou and Liu. Facial expression recognition algorithm based on combination of improved "
        "convolutional neural network and support vector machine. Journal of Computer Applications "
        "42(4), 2022, 1253–1259.",
        damage=DAMAGE,
    )
    recipes = (SOFTMAX,)
    label_rows = ("softmax.",)

    def __init__(self, labels: Sequence[str], support_vectors: int = 1, levels: bool = False) -> None:
        super().__init__(labels, support_vectors=support_vectors, levels=levels)
        self.blocks = nn.Sequential(block(1, 32), block(32, 64), block(64, 128))
        self.softmax = nn.Linear(128, len(labels))
        self.svm = RbfSvm(support_vectors, 128, len(labels))

    def features(self, images: Tensor) -> Tensor:
        """Global average pooling of the 6×6×128 map."""
        return self.blocks(2 * self.levelled(images) - 1).mean((2, 3))

    def scores(self, images: Tensor) -> Tensor:
        return self.svm(self.features(images))

    def fit(self, run: Run) -> None:
        def logits(images: Tensor) -> Tensor:
            return self.softmax(self.features(images))

        network = nn.ModuleList([self.blocks, self.softmax])
        run.descend("softmax", network, SOFTMAX, softmax_loss(logits), lambda: run.score(logits))
        self.eval()
        rows = torch.randperm(len(run.train["images"]), generator=torch.Generator().manual_seed(run.seed))
        rows = rows[:SVM_SAMPLES]
        self.svm.fit(run.infer(self.features, run.train["images"][rows]), run.train["targets"][rows])
        self.options["support_vectors"] = len(self.svm.vectors)

    def rivals(self, images: Tensor) -> dict[str, Tensor]:
        return {"softmax": self.softmax(self.features(images))}

    def readings(self, image: Tensor) -> Readings:
        return {"SVM margin": named(self.labels, self.scores(image))}
