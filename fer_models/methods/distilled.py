"""Ours: a small backbone that learns FER2013's labels and FER+'s votes together, from large teachers."""

from collections.abc import Sequence
from functools import partial
from typing import Any, cast

import torch
import torch.nn.functional as F
from timm import create_model
from torch import Tensor, nn

from fer_models.checkpoints.config import Card
from fer_models.data import ferplus
from fer_models.data.dataset import Dataset
from fer_models.data.registry import load_dataset
from fer_models.methods.base import Method, softmax_loss
from fer_models.methods.layers import load_pretrained
from fer_models.training.distil import HEADS, distillation_loss, label_loss, train_teachers, validate
from fer_models.training.loop import Run
from fer_models.training.recipe import Recipe, Recipes

BACKBONE = "mobilenetv3_large_100.ra_in1k"
STUDENT = Recipes(
    cpu=Recipe(32, learning_rate=1.5e-3, weight_decay=0.1, augment=0.9),
    gpu=Recipe(100, batch=256, weight_decay=0.02),
)


class Distilled(Method):
    card = Card(
        "Distilled MobileNet",
        "A MobileNetV3 on the enlarged face that learns FER2013's labels and FER+'s ten votes per "
        "image together. With a GPU it learns them from two large teachers; without one, directly.",
        "FER Zoo.",
        pretraining="ImageNet, FER+ labels",
        base_model=f"timm/{BACKBONE}",
        damage=("occlusion", "rotation"),
    )
    trained_on = ("ferplus", "fer2013")
    label_rows = ("head.",)

    def __init__(self, labels: Sequence[str], backbone: str = BACKBONE, size: int = 96) -> None:
        super().__init__(labels, backbone=backbone, size=size)
        # A bare architecture name: timm would also follow a repository or folder named in a checkpoint.
        architecture = backbone.rpartition(":")[2].partition(".")[0]
        self.backbone: Any = create_model(architecture, in_chans=1, num_classes=0, drop_rate=0.2, drop_path_rate=0.1)
        self.head = nn.Linear(cast(int, self.backbone.head_hidden_size), len(labels))

    def features(self, images: Tensor) -> Tensor:
        enlarged = F.interpolate((images - 0.45) / 0.225, size=self.options["size"], mode="bilinear")
        return self.backbone(enlarged)

    def scores(self, images: Tensor) -> Tensor:
        return self.head(self.features(images))

    @classmethod
    def training_data(cls, name: str) -> Dataset:
        return ferplus.with_both_labels(load_dataset("fer2013"), load_dataset("ferplus"), name)

    def fit(self, run: Run) -> None:
        if "votes" not in run.train:  # a user's own faces have one set of labels and no teacher
            if not run.fine_tuning:
                load_pretrained(self.backbone, self.options["backbone"])
            run.descend("softmax", self, STUDENT, softmax_loss(self.scores), lambda: run.score(self.scores))
            return

        load_pretrained(self.backbone, self.options["backbone"])
        heads = nn.Linear(self.head.in_features, sum(HEADS))

        def student(images: Tensor) -> Tensor:
            return heads(self.features(images))

        loss = distillation_loss(student, train_teachers(run)) if run.budget == "gpu" else label_loss(student)
        both = nn.ModuleList([self.backbone, heads])
        run.descend("student", both, STUDENT, loss, partial(validate, run, student))
        with torch.no_grad():
            own = HEADS.index(len(self.labels))
            self.head.weight.copy_(heads.weight.split(HEADS)[own])
            self.head.bias.copy_(heads.bias.split(HEADS)[own])
