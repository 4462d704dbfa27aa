"""Ours: SigLIP 2's image tower, frozen, with a small adapter that learns FER+'s votes and FER2013's labels."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from huggingface_hub import hf_hub_download
from safetensors import safe_open
from torch import Tensor, nn

from fer_models.checkpoints.files import Card
from fer_models.data import ferplus
from fer_models.data.dataset import Dataset
from fer_models.data.registry import load_dataset
from fer_models.labels import ALL
from fer_models.methods.base import Method
from fer_models.methods.siglip.tower import Tower
from fer_models.training.distil import HEADS
from fer_models.training.loop import Batch, Run, Terms, accuracy
from fer_models.training.recipe import Recipe, Recipes

REPOSITORY, REVISION = "google/siglip2-base-patch16-224", "75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2"
ADAPTER = Recipes(
    cpu=Recipe(6, 32, 8e-4, 0.01, (0.9, 0.99), augment=0.7, erase=0.1, damage=0.06, balance=0.5, clip=2, lap=150),
    gpu=Recipe(20, 128, 1e-3, 0.05, (0.9, 0.99), damage=0.1, balance=0.5, clip=2),
)
WATCHED = 256  # validation faces scored along the way; all of them would take longer than a lap


class Siglip(Method):
    card = Card(
        "SigLIP 2 with an adapter",
        "The accurate model: a large vision transformer that learned from web pictures and their captions, frozen, "
        "with a small adapter trained on FER+'s votes and FER2013's labels.",
        "FER Zoo, on SigLIP 2 (Tschannen et al., 2025).",
        pretraining="WebLI, FER+ labels",
    )
    trained_on = ("ferplus",)
    label_rows = ("head.",)

    def __init__(
        self,
        labels: Sequence[str],
        size: int = 112,
        grid: int = 14,
        width: int = 768,
        heads: int = 12,
        ranks: Sequence[int] = (0,) * 3 + (16,) * 8,
    ) -> None:
        super().__init__(labels, size=size, grid=grid, width=width, heads=heads, ranks=list(ranks))
        self.vision_model = Tower(size, grid, width, heads, list(ranks))
        self.norm = nn.BatchNorm1d(width, affine=False)
        self.both = nn.Linear(width, sum(HEADS))  # FER2013's and FER+'s heads, which `head` is made from
        self.head = nn.Linear(width, len(labels))
        nn.init.zeros_(self.both.weight)

    def pooled(self, images: Tensor) -> Tensor:
        if images.shape[-1] != self.options["size"]:
            images = F.interpolate(images, self.options["size"], mode="bicubic")
        images = 0.45 * F.layer_norm(images, images.shape[1:], eps=1e-6)
        tokens = self.vision_model(images.expand(-1, 3, -1, -1))
        return F.layer_norm(tokens, tokens.shape[2:]).mean(1)

    def scores(self, images: Tensor) -> Tensor:
        return self.head(self.norm(self.pooled(images)))

    @classmethod
    def training_data(cls, name: str) -> Dataset:
        return ferplus.with_both_labels(load_dataset("fer2013"), load_dataset("ferplus"), name)

    def fit(self, run: Run) -> None:
        with safe_open(hf_hub_download(REPOSITORY, "model.safetensors", revision=REVISION), "pt") as file:
            frozen = {key: file.get_tensor(key) for key, tensor in self.named_parameters() if not tensor.requires_grad}
        self.load_state_dict(frozen, strict=False)
        run.train["shares"] = (run.train["votes"] / 10 + F.one_hot(run.train["fer2013"], len(ALL))) / 2

        def both(images: Tensor) -> tuple[Tensor, ...]:
            return self.both(self.norm(self.pooled(images))).split(HEADS, dim=1)

        def loss(batch: Batch) -> Terms:
            original, voted = both(batch["images"])
            return {
                "fer2013": 0.5 * F.cross_entropy(original, batch["fer2013"], label_smoothing=0.05),
                "ferplus": F.cross_entropy(voted, batch["votes"] / 10),
            }

        def validate() -> dict[str, float]:
            scores = run.infer(lambda images: both(images)[1], run.validation["images"][:WATCHED])
            return {"validation_accuracy": accuracy(scores, run.validation["ferplus"][:WATCHED])}

        run.descend("adapter", self, ADAPTER, loss, validate)
