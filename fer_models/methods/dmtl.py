"""Wang, Wang, Liu and Hao: deep multi-task learning with adaptive reweighting and pooling."""

import math
from collections.abc import Callable, Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from fer_models.checkpoints.config import Card
from fer_models.methods.base import Readings, named
from fer_models.methods.layers import centre_crop, conv, over_ten_crops
from fer_models.methods.published import DAMAGE, Published, alike
from fer_models.training.loop import Batch, Run, Terms
from fer_models.training.recipe import Recipe, Recipes

COARSE = ("negative", "happy", "surprise", "neutral")
NEIGHBOURS = 5
COARSE_WEIGHT, CONTRASTIVE_WEIGHT = 0.5, 0.5

SIAMESE = Recipes(cpu=alike(30, weight_decay=0.1), gpu=Recipe(200, batch=256, weight_decay=0.1))


def adaptive_pooling(channels: int) -> nn.Conv2d:
    """2×2 pooling whose weights are learned, starting from the average."""
    pooling = nn.Conv2d(channels, channels, 2, stride=2, groups=channels, bias=False)
    nn.init.constant_(pooling.weight, 0.25)
    return pooling


POOLINGS: dict[str, Callable[[int], nn.Module]] = {
    "learned": adaptive_pooling,
    "average": lambda _: nn.AvgPool2d(2),
    "max": lambda _: nn.MaxPool2d(2),
}


def local_outlier_factor(distances: Tensor, same_class: Tensor, k: int = NEIGHBOURS) -> Tensor:
    """How much sparser each sample's surroundings are than its neighbours', within its class.

    It is 1 for a sample whose class has no more than k members in the batch.
    """
    k = min(k, len(distances) - 1)
    itself = torch.eye(len(distances), dtype=torch.bool, device=distances.device)
    nearest, neighbours = distances.masked_fill(itself | ~same_class, math.inf).topk(k, largest=False)
    k_distance = nearest[:, -1]
    reachability = torch.maximum(nearest, k_distance[neighbours])
    density = 1 / (reachability.mean(1) + 1e-10)
    return torch.where(k_distance.isfinite(), density[neighbours].mean(1) / density, 1)


def confidence(distances: Tensor, same_class: Tensor) -> Tensor:
    """1 − local outlier probability: the outlier factor through a Gaussian error function."""
    excess = local_outlier_factor(distances, same_class) - 1
    scale = 3 * excess.square().mean().sqrt() + 1e-6
    return 1 - torch.erf(excess / (scale * math.sqrt(2))).clamp(min=0)


def contrastive(distances: Tensor, same_class: Tensor) -> Tensor:
    """Over all pairs: pull one class together, push different ones at least 1 apart."""
    return torch.where(same_class, distances, (1 - distances).clamp(min=0)).square().mean()


class Branch(nn.Module):
    def __init__(self, kernels: int, classes: int) -> None:
        super().__init__()
        self.embed = nn.Sequential(
            nn.Conv2d(256, kernels, 3, bias=False),
            nn.BatchNorm2d(kernels),
            nn.ReLU(),
            nn.Flatten(),
            nn.Linear(kernels * 3 * 3, 256),
        )
        self.classify = nn.Sequential(nn.ReLU(), nn.Dropout(0.3), nn.Linear(256, classes))

    def forward(self, shared: Tensor) -> Tensor:
        return self.classify(self.embed(shared))


class Dmtl(Published):
    card = Card(
        "Multi-task (DMTL)",
        "One trunk with learned pooling feeds a coarse branch (negative, happy, surprise, neutral) "
        "and a fine one. Training pulls faces of one class together and trusts outliers less. Ten "
        "crops are averaged.",
        "Wang, Wang, Liu and Hao. Expression recognition by deep multi-task learning with adaptive "
        "reweighting and pooling.",
        damage=DAMAGE,
    )
    recipes = (SIAMESE,)
    label_rows = ("fine.classify.",)

    def __init__(
        self, labels: Sequence[str], pooling: str = "learned", reweighting: bool = True, levels: bool = False
    ) -> None:
        super().__init__(labels, pooling=pooling, reweighting=reweighting, levels=levels)
        pool = POOLINGS[pooling]
        self.shared = nn.Sequential(
            conv(1, 64, 5),
            pool(64),
            conv(64, 128),
            pool(128),
            conv(128, 256),
            pool(256),
        )
        self.coarse = Branch(512, len(COARSE))
        self.fine = Branch(512 // 4, len(labels))

    def through(self, branch: Branch, images: Tensor) -> Tensor:
        return over_ten_crops(lambda crops: branch(self.shared(crops)), 2 * self.levelled(images) - 1)

    def scores(self, images: Tensor) -> Tensor:
        return self.through(self.fine, images)

    def fit(self, run: Run) -> None:
        groups = [COARSE.index(label) if label in COARSE else 0 for label in self.labels]
        to_coarse = torch.tensor(groups, device=run.device)

        def shared(images: Tensor) -> Tensor:
            return self.shared(2 * centre_crop(self.levelled(images)) - 1)

        def loss(batch: Batch) -> Terms:
            targets, features = batch["targets"], shared(batch["images"])
            embedding = self.fine.embed(features)
            with torch.autocast(run.device.type, enabled=False):
                unit = F.normalize(embedding.float())
                distances = (2 - 2 * unit @ unit.T).clamp(min=1e-6).sqrt()
            same_class = targets[:, None] == targets
            weights = confidence(distances.detach(), same_class)
            weights = weights if self.options["reweighting"] else torch.ones_like(weights)

            def reweighted(logits: Tensor, truth: Tensor) -> Tensor:
                each = F.cross_entropy(logits, truth, reduction="none", label_smoothing=0.1)
                return (weights * each).sum() / weights.sum()

            return {
                "fine": reweighted(self.fine.classify(embedding), targets),
                "coarse": COARSE_WEIGHT * reweighted(self.coarse(features), to_coarse[targets]),
                "contrastive": CONTRASTIVE_WEIGHT * contrastive(distances, same_class),
            }

        run.descend("siamese", self, SIAMESE, loss, lambda: run.score(lambda x: self.fine(shared(x))))

    def readings(self, image: Tensor) -> Readings:
        return {
            "Coarse branch": named(COARSE, self.through(self.coarse, image).softmax(1)),
            "Fine branch": named(self.labels, self(image).softmax(1)),
        }
