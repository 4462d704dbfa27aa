"""Two heads, one for FER2013's labels and one for FER+'s votes; the teachers; the student's loss."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from timm import create_model
from torch import Tensor, nn

from fer_models.labels import ALL, BASIC
from fer_models.training.augment import mix
from fer_models.training.loop import Batch, Run, Terms, accuracy
from fer_models.training.recipe import Recipe, Recipes

Network = Callable[[Tensor], Tensor]  # images to both heads' logits, side by side

HEADS = [len(BASIC), len(ALL)]
TEMPERATURE = 2.0
# timm name, input size, the options that model needs, recipe
TEACHERS: tuple[tuple[str, int, dict[str, Any], Recipe], ...] = (
    (
        "vit_base_patch14_dinov2.lvd142m",
        168,
        {"img_size": 168},
        Recipe(
            15,
            learning_rate=1.5e-4,
        ),
    ),
    ("convnext_tiny.fb_in22k", 160, {}, Recipe(15, learning_rate=3e-4)),
)


def label_loss(network: Network) -> Callable[[Batch], Terms]:
    def loss(batch: Batch) -> Terms:
        original, voted = network(batch["images"]).split(HEADS, dim=1)
        return {
            "fer2013": F.cross_entropy(original, batch["fer2013"], label_smoothing=0.1),
            # Votes for "unknown" and "not a face" are left out of the share, so such images weigh less.
            "ferplus": F.cross_entropy(voted, batch["votes"] / 10),
        }

    return loss


def validate(run: Run, network: Network) -> dict[str, float]:
    outputs = run.infer(network, run.validation["images"]).split(HEADS, dim=1)
    return {
        f"validation_accuracy_{name}": accuracy(scores, run.validation[name])
        for name, scores in zip(("fer2013", "ferplus"), outputs, strict=True)
    }


def _enlarged(model: nn.Module, size: int, images: Tensor) -> Tensor:
    enlarged = F.interpolate((images - 0.45) / 0.225, size=size, mode="bicubic")
    return model(enlarged.expand(-1, 3, -1, -1))


def train_teachers(run: Run) -> list[Network]:
    teachers: list[Network] = []
    for name, size, options, recipe in TEACHERS:
        model = create_model(name, True, num_classes=sum(HEADS), drop_path_rate=0.1, **options)
        teacher = partial(_enlarged, model, size)
        stage = f"teacher-{name.partition('.')[0]}"
        run.descend(stage, model, Recipes(recipe, recipe), label_loss(teacher), partial(validate, run, teacher))
        teachers.append(teacher)
    return teachers


def distillation_loss(student: Network, teachers: Sequence[Network]) -> Callable[[Batch], Terms]:
    """Match the teachers' averaged output on the same augmented and mixed images."""

    def loss(batch: Batch) -> Terms:
        images = mix(batch["images"])
        with torch.no_grad():
            taught = torch.stack([teacher(images).float() for teacher in teachers]) / TEMPERATURE
        learned = student(images) / TEMPERATURE
        return {
            name: TEMPERATURE**2 * F.cross_entropy(mine, theirs.softmax(-1).mean(0))
            for name, mine, theirs in zip(
                ("fer2013", "ferplus"), learned.split(HEADS, -1), taught.split(HEADS, -1), strict=True
            )
        }

    return loss
