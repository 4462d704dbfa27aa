"""What our own models share."""

from torch import Tensor, nn

from fer_models.data import ferplus
from fer_models.data.dataset import Dataset
from fer_models.data.registry import load_dataset
from fer_models.methods.base import Method


class TwoHeaded(Method):
    """Learns FER2013's labels and FER+'s votes together, and answers through one linear layer on its features."""

    head: nn.Linear
    label_rows = ("head.",)

    def features(self, images: Tensor) -> Tensor:
        raise NotImplementedError

    def scores(self, images: Tensor) -> Tensor:
        return self.head(self.features(images))

    @classmethod
    def training_data(cls, name: str) -> Dataset:
        return ferplus.with_both_labels(load_dataset("fer2013"), load_dataset("ferplus"), name)
