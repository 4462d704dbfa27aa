"""The surface that every method shares."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from fer_models.checkpoints.files import Card
from fer_models.checkpoints.spec import Alignment, Spec
from fer_models.data.dataset import Dataset
from fer_models.data.registry import load_dataset
from fer_models.training.loop import Batch, Run, Terms


class Method(nn.Module):
    """Crops (N, channels, size, size) in 0..1 go in; calibrated logits (N, len(labels)) come out."""

    temperature: Tensor
    card: ClassVar[Card]
    size, channels, alignment = Spec.size, Spec.channels, Alignment()  # the crops that it asks for
    trained_on: ClassVar[tuple[str, ...]] = ("fer2013",)  # one checkpoint for each
    # Prefixes of the tensors whose first axis has one row per label.
    label_rows: ClassVar[tuple[str, ...]] = ()

    def __init__(self, labels: Sequence[str], **options: Any) -> None:
        super().__init__()
        self.labels = tuple(labels)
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

    def heat_layer(self) -> nn.Module:
        """The layer whose feature maps the heat map is read from."""
        raise NotImplementedError

    def merge_views(self, maps: Tensor, onto: Callable[[Tensor, int], Tensor]) -> Tensor:
        """Join one face's maps, one per view that `heat_layer` saw; `onto` resizes them."""
        return onto(maps, 48).sum(0, keepdim=True)

    def pictures(self, image: Tensor) -> dict[str, Tensor]:
        """The method's own intermediate pictures of one face, each (H, W) in 0..1."""
        return {}

    def readings(self, image: Tensor) -> dict[str, dict[str, float]]:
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


def named(names: Sequence[str], values: Tensor) -> dict[str, float]:
    return dict(zip(names, values.flatten().tolist(), strict=True))
