"""Ours: SigLIP 2's image tower, frozen, with a small adapter that learns FER+'s votes and FER2013's labels."""

from collections.abc import Sequence
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from fer_models.checkpoints.backbone import Backbone
from fer_models.checkpoints.config import Card
from fer_models.methods.layers import even_levels
from fer_models.methods.siglip.tower import Tower
from fer_models.methods.two_headed import TwoHeaded
from fer_models.training import heads as two_heads
from fer_models.training.damage import KINDS
from fer_models.training.loop import Batch, Run, Terms
from fer_models.training.probe import fit_probe
from fer_models.training.recipe import Recipe, Recipes
from fer_models.training.sampling import frequencies

BACKBONE = Backbone(
    "google/siglip2-base-patch16-224", "75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2", "model.safetensors", 1_500_800_904
)
BALANCE = 0.5
_SHARED = partial(Recipe, betas=(0.9, 0.99), close_up=0.4, balance=BALANCE, clip=2, average=0)
ADAPTER = Recipes(
    cpu=_SHARED(6, 32, 6e-4, 0.01, augment=0.7, erase=0.1, damage=0.06, lap=150),
    gpu=_SHARED(20, 128, 1e-3, damage=0.1),
)
WATCHED = 256  # validation faces scored along the way; all of them would take longer than a lap
MEASURED = 512  # training faces that the features' mean and spread are taken from
CORRECTION, LEANING = 0.5, {"surprise": 1.0, "fear": 1.0}  # for `heads.merge` and `heads.lean`


class Siglip(TwoHeaded):
    card = Card(
        "SigLIP 2 with an adapter",
        "The large model: a vision transformer that learned from web pictures and their captions, frozen, "
        "with a small adapter trained on FER+'s votes and FER2013's labels.",
        "FER Zoo, on SigLIP 2 (Tschannen et al., 2025).",
        pretraining="WebLI, FER+ labels",
        base_model=BACKBONE.repository,
        damage=(*KINDS, "occlusion", "rotation"),
    )
    frozen = BACKBONE
    trained_on = ("ferplus",)
    recipes = (ADAPTER,)

    def __init__(
        self,
        labels: Sequence[str],
        size: int = 112,
        channels: int = 1,
        grid: int = 14,
        width: int = 768,
        heads: int = 12,
        ranks: Sequence[int] = (0,) * 3 + (16,) * 8,
    ) -> None:
        super().__init__(labels, size=size, channels=channels, grid=grid, width=width, heads=heads, ranks=list(ranks))
        self.size, self.channels = size, channels
        self.vision_model = Tower(size, grid, width, heads, list(ranks))
        self.norm = nn.BatchNorm1d(width, affine=False)
        self.both = nn.Linear(width, sum(two_heads.HEADS))  # what `head` is made from, and what a student copies
        self.head = nn.Linear(width, len(labels))
        nn.init.zeros_(self.both.weight)

    def pooled(self, images: Tensor) -> Tensor:
        """It also takes faces of another size, so that FER2013 is trained on as it is stored."""
        if images.shape[-1] != self.size:
            images = F.interpolate(images, self.size, mode="bicubic")
        images = 0.45 * even_levels(images)
        tokens = self.vision_model(images.expand(-1, 3, -1, -1))
        return F.layer_norm(tokens, tokens.shape[2:]).mean(1)

    def features(self, images: Tensor) -> Tensor:
        return self.norm(self.pooled(images))

    def both_heads(self, images: Tensor) -> Tensor:
        return self.both(self.features(images))

    def fit(self, run: Run) -> None:
        if run.fine_tuning:
            fit_probe(run, self.eval().features, self.head)
            return

        def loss(batch: Batch) -> Terms:
            return two_heads.label_loss(self.both_heads(batch["images"]), batch)

        run.train["shares"] = two_heads.class_shares(run.train)
        run.descend("adapter", self, ADAPTER, loss, lambda: two_heads.validate(run, self.both_heads, WATCHED))
        # What the norm gathered while training came from damaged faces and, on some CPUs, 8-bit layers.
        rows = torch.multinomial(frequencies(run.train["shares"], BALANCE), min(MEASURED, len(run.train["shares"])))
        self.norm.running_var, self.norm.running_mean = torch.var_mean(
            run.infer(self.pooled, run.train["images"][rows]), 0
        )
        two_heads.merge(self.both, self.head, two_heads.shares_seen(run.train, BALANCE), 0, CORRECTION)
        two_heads.lean(self.head, self.labels, LEANING)
