"""The settings of one stage of gradient descent, and the budgets that choose between them."""

from dataclasses import dataclass, field, replace
from typing import Literal

Budget = Literal["quick", "cpu", "gpu"]


@dataclass(frozen=True)
class Recipe:
    """AdamW, 5% warm-up, then a cosine to zero."""

    epochs: int
    batch: int = 128
    learning_rate: float = 2e-3
    weight_decay: float = 0.05
    betas: tuple[float, float] = (0.9, 0.999)
    augment: float = 1.0  # strength; short runs underfit, so they take less
    erase: float = 0.25  # share of images with a rectangle blanked
    close_up: float = 0.0  # share of the warped images that show only brows to mouth
    damage: float = 0.0  # share of images that each of blur, low resolution, noise and compression strikes
    balance: float = 0.0  # faces are drawn in proportion to their class's share to the power of minus this
    clip: float = 5.0  # the gradient's largest norm
    average: float = 0.998  # the decay of the weights' moving average, which is what a stage ends with; 0 for none
    lap: int | None = None  # steps between validating and saving; by default, an epoch
    by_class: bool = False  # batches hold the same number of each class, in label order
    max_steps: int | None = None


@dataclass(frozen=True)
class Recipes:
    """One stage under each budget; `quick` is a short cut of `cpu`."""

    cpu: Recipe
    gpu: Recipe
    share: float = 1.0  # of the method's time, where that is given


@dataclass(frozen=True)
class Schedule:
    """A set amount of training, however many faces there are, so that two ways of splitting them get the same."""

    steps: int
    batch: int = 32
    rate: float = 1.0  # as a share of each stage's own
    stage_steps: dict[str, int] = field(default_factory=dict)  # stages that differ from `steps`

    def applied_to(self, stage: str, recipe: Recipe) -> Recipe:
        steps, rate = self.stage_steps.get(stage, self.steps), recipe.learning_rate * self.rate
        return replace(recipe, epochs=steps, max_steps=steps, batch=self.batch, learning_rate=rate)

    def __str__(self) -> str:
        others = "".join(f", {stage} {steps}" for stage, steps in self.stage_steps.items())
        return f"{self.steps} steps of {self.batch} faces{others}"
