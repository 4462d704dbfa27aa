"""Ours: a small backbone that learns FER2013's labels and FER+'s votes together, and from `siglip`."""

from collections.abc import Sequence
from functools import partial
from typing import Any, ClassVar, cast

import torch.nn.functional as F
from timm import create_model
from torch import Tensor, nn

from fer_models.checkpoints.config import Card
from fer_models.methods.base import softmax_loss
from fer_models.methods.layers import even_levels
from fer_models.methods.two_headed import TwoHeaded
from fer_models.training import heads
from fer_models.training.damage import KINDS
from fer_models.training.inputs import pretrained
from fer_models.training.loop import Batch, Run, Terms
from fer_models.training.recipe import Recipe, Recipes

BACKBONE = "mobilenetv3_large_100.ra_in1k"
BALANCE = 0.5
_SHARED = partial(Recipe, close_up=0.4, damage=0.15, balance=BALANCE)
STUDENT = Recipes(cpu=_SHARED(30, 64, 1e-3, 0.1, augment=0.9), gpu=_SHARED(100, 256))
# Of the checkpoint that is meant for any photo: the correction for `heads.merge`, and then additions to logits.
# FER2013 has wide eyes only on extreme faces, and contempt is so rare that correcting it in full takes resting ones.
CORRECTION, LEANING = 0.75, {"surprise": 1.5, "fear": 1.25, "contempt": -0.6}


class Distilled(TwoHeaded):
    card = Card(
        "Distilled MobileNet",
        "A MobileNetV3 on the enlarged face that learns FER2013's labels and FER+'s ten votes per "
        "image together. It is the fastest model here.",
        "FER Zoo.",
        pretraining="ImageNet, FER+ labels",
        base_model=f"timm/{BACKBONE}",
        damage=(*KINDS, "occlusion", "rotation"),
    )
    trained_on = ("ferplus", "fer2013")
    recipes = (STUDENT,)
    teacher = "siglip.ferplus"
    new_options: ClassVar = {"levels": True}

    def __init__(self, labels: Sequence[str], backbone: str = BACKBONE, size: int = 96, levels: bool = False) -> None:
        super().__init__(labels, backbone=backbone, size=size, levels=levels)
        # A bare architecture name: timm would also follow a repository or folder named in a checkpoint.
        architecture = backbone.rpartition(":")[2].partition(".")[0]
        self.backbone: Any = create_model(architecture, in_chans=1, num_classes=0, drop_rate=0.2, drop_path_rate=0.1)
        self.head = nn.Linear(cast(int, self.backbone.head_hidden_size), len(labels))

    def features(self, images: Tensor) -> Tensor:
        images = even_levels(images) if self.options["levels"] else (images - 0.45) / 0.225
        return self.backbone(F.interpolate(images, size=self.options["size"], mode="bilinear"))

    def fit(self, run: Run) -> None:
        if run.fresh:
            self.backbone.load_state_dict(pretrained(self.options["backbone"], run.inputs))
        if "votes" not in run.train:  # a user's own faces have one set of labels and no teacher
            run.descend("softmax", self, STUDENT, softmax_loss(self.scores), lambda: run.score(self.scores))
            return
        both = nn.Linear(self.head.in_features, sum(heads.HEADS))
        both.load_state_dict({name: rows[heads.rows_of(self.labels)] for name, rows in self.head.state_dict().items()})

        def student(images: Tensor) -> Tensor:
            return both(self.features(images))

        def loss(batch: Batch) -> Terms:
            logits = student(batch["images"])
            return heads.label_loss(logits, batch) | (heads.teacher_loss(logits, batch) if "answers" in batch else {})

        run.train["shares"] = heads.class_shares(run.train)
        run.descend(
            "student", nn.ModuleList([self.backbone, both]), STUDENT, loss, partial(heads.validate, run, student)
        )
        if "contempt" in self.labels:
            heads.merge(both, self.head, heads.shares_seen(run.train, BALANCE), 0, CORRECTION)
            heads.lean(self.head, self.labels, LEANING)
        else:  # FER2013's own head, with the classes as common as they are there
            heads.merge(both, self.head, heads.shares_seen(run.train, BALANCE) / heads.shares_seen(run.train, 0), 1, 1)
