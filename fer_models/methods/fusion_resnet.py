"""Jiao, Huang, Wan and Zhang: expression recognition based on image fusion and deep learning."""

import math
from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from timm import create_model
from torch import Tensor, nn

from fer_models.checkpoints.config import Card
from fer_models.methods.base import softmax_loss
from fer_models.methods.published import DAMAGE, Published, alike
from fer_models.training.inputs import pretrained
from fer_models.training.loop import Run
from fer_models.training.recipe import Recipe, Recipes

ALPHA = 0.5
BACKBONE = "resnet18.a1_in1k"
CLOCKWISE = ((0, 0), (0, 1), (0, 2), (1, 2), (2, 2), (2, 1), (2, 0), (1, 0))

SOFTMAX = Recipes(cpu=alike(10, batch=64, learning_rate=1.5e-3), gpu=Recipe(80, batch=256))


def enlarge(images: Tensor) -> Tensor:
    """Whole grey levels, twice the size. Every result is a sixteenth, so no runtime rounds it."""
    return F.interpolate((images * 255).round(), scale_factor=2.0, mode="bilinear")


def neighbours(grey: Tensor) -> list[Tensor]:
    """The eight neighbours of each pixel, clockwise from the top left."""
    padded, (height, width) = F.pad(grey, (1, 1, 1, 1), mode="replicate"), grey.shape[2:]
    return [padded[..., y : y + height, x : x + width] for y, x in CLOCKWISE]


def lbp(grey: Tensor) -> Tensor:
    """Local binary pattern, top left as the highest bit, scaled to 0..1."""
    code = torch.zeros_like(grey)
    for neighbour in neighbours(grey):
        code = 2 * code + (neighbour >= grey)
    return code / 255


def wld(grey: Tensor) -> Tensor:
    """Weber's differential excitation, scaled to 0..1."""
    difference = sum(neighbours(grey), start=-8 * grey)
    return torch.atan(difference / (grey + 1)) / math.pi + 0.5


def fuse(pattern: Tensor, excitation: Tensor, alpha: float = ALPHA) -> Tensor:
    return alpha * pattern + (1 - alpha) * excitation


class Attention(nn.Module):
    """Channel attention, then spatial attention."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        size = 2 * int((math.log2(channels) + 1) / 4) + 1  # the odd number nearest (log₂C + 1) / 2
        self.from_average, self.from_maximum = (nn.Conv1d(1, 1, size, padding=size // 2) for _ in range(2))
        self.spatial = nn.Sequential(nn.Conv2d(2, 1, 7, padding=3), nn.Sigmoid())
        # Both masks start flat and nearly open, so that the ImageNet weights work from the first step.
        for name, parameter in self.named_parameters():
            nn.init.constant_(parameter, 0 if name.endswith("weight") else 2 if "spatial" in name else 1)

    def forward(self, x: Tensor) -> Tensor:
        average, maximum = x.mean((2, 3))[:, None], F.max_pool2d(x, x.shape[2:]).flatten(1)[:, None]
        x = x * (self.from_average(average) + self.from_maximum(maximum)).sigmoid()[:, 0, :, None, None]
        return x * self.spatial(torch.cat([x.mean(1, keepdim=True), x.max(1, keepdim=True).values], dim=1))


class FusionResnet(Published):
    card = Card(
        "Texture fusion ResNet",
        "Replaces the face with a blend of two texture descriptors, LBP and WLD, and reads it with a "
        "ResNet-18 that has dilated early blocks and channel and spatial attention in every block.",
        "Jiao, Huang, Wan and Zhang. Facial expression recognition based on image fusion and deep learning.",
        pretraining="ImageNet",
        base_model=f"timm/{BACKBONE}",
        damage=DAMAGE,
    )
    recipes = (SOFTMAX,)
    label_rows = ("resnet.fc.",)

    def __init__(
        self,
        labels: Sequence[str],
        alpha: float = ALPHA,
        dilation: int = 2,
        attention: bool = True,
        levels: bool = False,
    ) -> None:
        super().__init__(labels, alpha=alpha, dilation=dilation, attention=attention, levels=levels)
        self.resnet: Any = create_model(BACKBONE, in_chans=1, num_classes=len(labels), drop_rate=0.2)
        for block in self.stages()[0]:
            for layer in (block.conv1, block.conv2):
                layer.dilation = layer.padding = (dilation, dilation)
        for stage in self.stages() if attention else ():
            for block in stage:
                block.se = Attention(block.conv2.out_channels)  # timm runs it before the residual addition

    def stages(self) -> list[Any]:
        return [self.resnet.layer1, self.resnet.layer2, self.resnet.layer3, self.resnet.layer4]

    def textures(self, images: Tensor) -> dict[str, Tensor]:
        """Only WLD reads the levelled face. Levels don't matter to LBP, and rounding would upset its ties."""
        grey, alpha = enlarge(images), self.options["alpha"]
        pattern, excitation = lbp(grey), wld(255 * self.levelled(grey / 255).clamp(min=0))
        return {"LBP": pattern, "WLD": excitation, "Fused": fuse(pattern, excitation, alpha)}

    def scores(self, images: Tensor) -> Tensor:
        return self.resnet((self.textures(images)["Fused"] - 0.5) * 4)

    def fit(self, run: Run) -> None:
        if run.fresh:
            self.resnet.load_state_dict(pretrained(BACKBONE, run.inputs), strict=False)  # it has no attention
        run.descend("softmax", self, SOFTMAX, softmax_loss(self.scores), lambda: run.score(self.scores))

    def pictures(self, image: Tensor) -> dict[str, Tensor]:
        masks: list[Tensor] = []
        hooks = [
            stage[-1].se.spatial.register_forward_hook(lambda _, __, mask: masks.append(mask[0, 0]))
            for stage in self.stages()
            if self.options["attention"]
        ]
        self.scores(image)
        for hook in hooks:
            hook.remove()
        return {name: texture[0, 0] for name, texture in self.textures(image).items()} | {
            f"Attention, stage {stage}": (mask - mask.min()) / (mask.max() - mask.min() + 1e-9)
            for stage, mask in enumerate(masks, start=1)
        }
