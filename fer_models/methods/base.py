"""The surface that every method shares."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from fer_models.checkpoints.backbone import Backbone
from fer_models.checkpoints.config import Card
from fer_models.checkpoints.spec import Alignment, Spec
from fer_models.data.dataset import Dataset
from fer_models.data.registry import load_dataset
from fer_models.labels import check_labels
from fer_models.training.loop import Batch, Run, Terms
from fer_models.training.recipe import Recipes

Readings = dict[str, dict[str, Tensor]]


class Method(nn.Module):
    """Crops (N, channels, size, size) in 0..1 go in; calibrated logits (N, len(labels)) come out."""

    temperature: Tensor
    card: ClassVar[Card]
    size, channels, alignment = Spec.size, Spec.channels, Alignment()  # the crops that it asks for
    frozen: Backbone | None = None  # tensors that equal this file's, under the same names, are not saved
    trained_on: ClassVar[tuple[str, ...]] = ("fer2013",)  # one checkpoint for each
    recipes: ClassVar[tuple[Recipes, ...]] = ()  # of all its stages; a checkpoint made under others is out of date
    teacher: ClassVar[str | None] = None  # the checkpoint whose answers it learns, where they have been prepared
    new_options: ClassVar[dict[str, Any]] = {}  # for a new network; the defaults are those of the oldest checkpoints
    # Prefixes of the tensors whose first axis has one row per label.
    label_rows: ClassVar[tuple[str, ...]] = ()

    def __init__(self, labels: Sequence[str], **options: Any) -> None:
        super().__init__()
        self.labels = check_labels(labels)
        self.options = options  # with the labels, all that is needed to build this network again
        self.register_buffer("temperature", torch.ones(1))

    @property
    def spec(self) -> Spec:
        return Spec(self.size, self.channels, self.alignment, self.labels)

    def forward(self, images: Tensor) -> Tensor:
        return self.scores(images) / self.temperature

    def scores(self, images: Tensor) -> Tensor:
        """Class scores before calibration, test-time crops included."""
        raise NotImplementedError

    def fit(self, run: Run) -> None:
        """Train, one stage after another."""
        raise NotImplementedError

    def pictures(self, image: Tensor) -> dict[str, Tensor]:
        """The method's own intermediate pictures of one face, each (H, W) in 0..1.

        These and the readings are traced into the graph, so they must not branch on a tensor's values.
        """
        return {}

    def readings(self, image: Tensor) -> Readings:
        """The method's own intermediate numbers for one face, in named groups."""
        return {}

    def rivals(self, images: Tensor) -> dict[str, Tensor]:
        """Class scores from simpler ways of reading the same trained network, for ablations."""
        return {}

    @classmethod
    def training_data(cls, name: str) -> Dataset:
        return load_dataset(name)

    def inherit(self, parent: "Method") -> None:
        """Start from `parent`, keeping the rows of the labels that both have."""
        mine = self.state_dict()
        for key, theirs in parent.state_dict().items():
            if key.startswith(self.label_rows):
                copy_rows(theirs, parent.labels, mine[key], self.labels)
            elif mine[key].shape == theirs.shape:
                mine[key].copy_(theirs)


def copy_rows(source: Tensor, source_labels: Sequence[str], to: Tensor, labels: Sequence[str]) -> None:
    """Copy each shared label's block of rows."""
    blocks = dict(zip(source_labels, source.chunk(len(source_labels)), strict=True))
    for label, block in zip(labels, to.chunk(len(labels)), strict=True):
        if label in blocks:
            block.copy_(blocks[label])


def softmax_loss(logits: Callable[[Tensor], Tensor]) -> Callable[[Batch], Terms]:
    """Cross-entropy with label smoothing."""

    def loss(batch: Batch) -> Terms:
        return {"softmax": F.cross_entropy(logits(batch["images"]), batch["targets"], label_smoothing=0.1)}

    return loss


def named(names: Sequence[str], values: Tensor) -> dict[str, Tensor]:
    return dict(zip(names, values.flatten().unbind(), strict=True))
