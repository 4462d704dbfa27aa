"""Tan, Ding and Xia: expression recognition combining normalised orthogonal projection and CNN."""

from collections.abc import Sequence

import numpy as np
import scipy.linalg
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from fer_models.checkpoints.config import Card
from fer_models.methods.base import softmax_loss
from fer_models.methods.layers import centre_crop, conv, over_ten_crops
from fer_models.methods.published import DAMAGE, Published, alike
from fer_models.training.loop import Batch, Run, Terms
from fer_models.training.recipe import Recipe, Recipes

CHANNELS = ("Lighting corrected", "ONPP reconstruction")
DIRECTIONS = 70
NEIGHBOURS = 10
PRINCIPAL_COMPONENTS = 256

SOFTMAX = Recipes(cpu=alike(60, weight_decay=0.1), gpu=Recipe(200, batch=256, weight_decay=0.1), share=0.97)
HINGE = Recipes(cpu=alike(4, learning_rate=1e-4), gpu=Recipe(10, batch=256, learning_rate=1e-4), share=0.03)


def dilate(images: Tensor) -> Tensor:
    """The maximum over a flat 7×7 element; spans of 2, 4 and 7 pixels are built one from another."""
    x = F.pad(images, (3, 3, 3, 3), mode="replicate")
    for shift in (1, 2, 3):
        x = torch.maximum(x[..., shift:], x[..., :-shift])
        x = torch.maximum(x[..., shift:, :], x[..., :-shift, :])
    return x


def correct_lighting(images: Tensor) -> Tensor:
    """Image + top-hat − bottom-hat."""
    opened, closed = dilate(-dilate(-images)), -dilate(-dilate(images))
    return (images + (images - opened) - (closed - images)).clamp(0, 1)


def reconstruction_residuals(x: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """(I − W)X, where W rebuilds each sample from its nearest neighbours in its class."""
    from sklearn.neighbors import NearestNeighbors  # slow to import, and only training needs it

    residuals = np.zeros_like(x)
    for label in np.unique(targets):
        members = x[targets == label]
        k = min(NEIGHBOURS, len(members) - 1)
        offsets = members[NearestNeighbors(n_neighbors=k).fit(members).kneighbors()[1]] - members[:, None]
        gram = offsets @ offsets.transpose(0, 2, 1)
        gram += (1e-3 * gram.trace(axis1=1, axis2=2)[:, None, None] + 1e-9) * np.eye(k)
        weights = np.linalg.solve(gram, np.ones((len(members), k, 1)))
        residuals[targets == label] = -(weights / weights.sum(1, keepdims=True) * offsets).sum(1)
    return residuals


def onpp_directions(x: np.ndarray, residuals: np.ndarray, count: int) -> np.ndarray:
    """Unit rows v, each minimising vᵀXMXᵀv / vᵀXXᵀv at right angles to the ones before it."""
    error, spread = residuals.T @ residuals, x.T @ x
    free, found = np.eye(x.shape[1]), []
    for _ in range(count):
        best = scipy.linalg.eigh(free.T @ error @ free, free.T @ spread @ free, subset_by_index=(0, 0))[1]
        found.append(free @ best[:, 0] / np.linalg.norm(best))
        free = free @ scipy.linalg.null_space(best.T)
    return np.stack(found)


class Onpp(nn.Module):
    """Project onto the ONPP directions and back to an image."""

    mean: Tensor
    directions: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(48 * 48))
        self.register_buffer("directions", torch.zeros(DIRECTIONS, 48 * 48))

    def forward(self, images: Tensor) -> Tensor:
        coordinates = (images.flatten(1) - self.mean) @ self.directions.T
        return (coordinates @ self.directions + self.mean).view_as(images)

    def fit(self, images: Tensor, targets: Tensor) -> None:
        self.mean.copy_(images.flatten(1).mean(0))
        centred = images.flatten(1) - self.mean
        components = min(PRINCIPAL_COMPONENTS, len(images) // 2)
        axes = torch.linalg.eigh(centred.T @ centred).eigenvectors[:, -components:]
        x = (centred @ axes).double().cpu().numpy()
        found = onpp_directions(x, reconstruction_residuals(x, targets.cpu().numpy()), DIRECTIONS)
        self.directions.copy_(torch.from_numpy(found).to(axes) @ axes.T)


def noise_between_eyes(images: Tensor) -> Tensor:
    noisy = images.clone()
    patch = noisy[: len(images) // 4, :, 13:22, 20:28]  # batches are shuffled, so any quarter will do
    patch.add_(0.08 * torch.randn_like(patch)).clamp_(0, 1)
    return noisy


class OnppCnn(Published):
    card = Card(
        "ONPP + CNN",
        "Evens out the lighting with top-hat and bottom-hat filters, projects the face onto 70 "
        "directions that keep neighbouring faces together (ONPP), and gives both pictures to a small "
        "CNN whose dense layers are finished with a hinge loss. Ten crops are averaged.",
        "Tan, Ding and Xia. Expression recognition combining normalised orthogonal projection and CNN.",
        damage=DAMAGE,
    )
    recipes = (SOFTMAX, HINGE)
    label_rows = ("dense.6.",)

    def __init__(
        self, labels: Sequence[str], channels: Sequence[str] = CHANNELS, hinge: bool = True, levels: bool = False
    ) -> None:
        super().__init__(labels, channels=channels, hinge=hinge, levels=levels)
        self.onpp = Onpp()
        self.convolutions = nn.Sequential(
            conv(len(channels), 32, 5),
            nn.MaxPool2d(3, 2, padding=1),  # 21
            conv(32, 32, 3),
            nn.MaxPool2d(3, 2),  # 10
            conv(32, 64, 5),
            nn.MaxPool2d(3, 2, padding=1),  # 5
            nn.Flatten(),
        )
        self.dense = nn.Sequential(
            nn.Linear(64 * 5 * 5, 2048),
            nn.ReLU(),
            nn.Dropout(0.3),
            nn.Linear(2048, 1024),
            nn.ReLU(),
            nn.Dropout(0.3),
            nn.Linear(1024, len(labels)),
        )

    def corrected(self, images: Tensor) -> Tensor:
        return correct_lighting(self.levelled(images))

    def prepare(self, images: Tensor) -> Tensor:
        """The corrected face and its ONPP reconstruction, as channels."""
        corrected = self.corrected(images)
        both = dict(zip(CHANNELS, (corrected, self.onpp(corrected)), strict=True))
        return torch.cat([both[name] for name in self.options["channels"]], dim=1)

    def cnn(self, crops: Tensor) -> Tensor:
        return self.dense(self.convolutions(2 * crops - 1))

    def scores(self, images: Tensor) -> Tensor:
        return over_ten_crops(self.cnn, self.prepare(images))

    def fit(self, run: Run) -> None:
        def view(images: Tensor) -> Tensor:
            return centre_crop(self.prepare(images))

        def validate() -> dict[str, float]:
            return run.score(lambda images: self.cnn(view(images)))

        def hinge(batch: Batch) -> Terms:
            with torch.no_grad():
                features = self.convolutions(2 * view(batch["images"]) - 1)
            return {"hinge": F.multi_margin_loss(self.dense(features).float(), batch["targets"])}

        if not run.fine_tuning:
            self.onpp.fit(run.infer(self.corrected, run.train["images"]), run.train["targets"])
        softmax = softmax_loss(lambda images: self.cnn(view(noise_between_eyes(images))))
        run.descend("softmax", self, SOFTMAX, softmax, validate)
        if self.options["hinge"]:
            run.descend("hinge", self.dense, HINGE, hinge, validate)

    def pictures(self, image: Tensor) -> dict[str, Tensor]:
        return dict(zip(self.options["channels"], self.prepare(image)[0].unbind(), strict=True))
