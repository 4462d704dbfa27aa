"""The one training loop. A method's `fit` calls `Run.descend` once per stage of gradient descent."""

import hashlib
import math
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from tqdm import tqdm

from fer_models.data.dataset import UNLABELLED, Split
from fer_models.errors import FerZooError
from fer_models.faces.align import as_input
from fer_models.storage import writing
from fer_models.training import sampling
from fer_models.training.augment import augment
from fer_models.training.damage import damage
from fer_models.training.depthwise import FastDepthwise
from fer_models.training.frozen import Int8Frozen
from fer_models.training.recipe import Budget, Recipe, Recipes, Schedule
from fer_models.training.step import Step, Terms

Batch = dict[str, Tensor]  # images (N, C, S, S) in 0..1, targets, and the split's extra columns

QUICK_STEPS = 200
FINE_TUNE_STEPS = 400
SAVE_EVERY = 120  # seconds, at least; on a GPU an epoch takes less than writing its state


def to_batch(split: Split, device: torch.device) -> Batch:
    """A whole split on the device."""
    columns = {"images": as_input(split.crops), "targets": split.targets.astype("i8"), **split.extra}
    return {name: torch.tensor(column, device=device) for name, column in columns.items()}


def accuracy(scores: Tensor, targets: Tensor) -> float:
    """Percent correct among the labelled rows."""
    return 100 * (scores.argmax(1) == targets)[targets != UNLABELLED].float().mean().item()


@dataclass
class Run:
    """The data, budget and record of one checkpoint's training."""

    train: Batch
    validation: Batch
    budget: Budget
    folder: Path | None  # state to resume from; a brief run has none, and reports no progress
    lineage: str  # what the result depends on so far; saved state is reused only under the same
    seed: int = 0
    fine_tuning: bool = False
    continuing: bool = False  # the whole recipe again, from a checkpoint's weights
    smoke: bool = False
    epochs: int | None = None  # overrides every stage's
    schedule: Schedule | None = None  # replaces the budget's length, batch and rate
    minutes: float | None = None  # for all stages, whose schedules then follow the clock and not a count of steps
    inputs: Path | None = None  # where what was downloaded is kept
    stages: list[dict[str, Any]] = field(default_factory=list)
    state_files: list[Path] = field(default_factory=list)

    @property
    def device(self) -> torch.device:
        return self.train["images"].device

    @property
    def fresh(self) -> bool:
        """The network has learned nothing yet."""
        return not (self.fine_tuning or self.continuing)

    @contextmanager
    def mixed_precision(self, otherwise: Int8Frozen | None = None) -> Iterator[None]:
        """bfloat16 where the processor has it; emulating it is slower than float32."""
        with ExitStack() as stack:
            if self.device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False):
                stack.enter_context(torch.autocast("cuda", torch.bfloat16, cache_enabled=False))
            elif self.device.type == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16"):
                stack.enter_context(torch.autocast("cpu", torch.bfloat16))
                stack.enter_context(FastDepthwise())
            elif self.device.type == "cpu" and otherwise:
                stack.enter_context(otherwise)
                stack.enter_context(FastDepthwise(largest=4))
            yield

    @torch.no_grad()
    def infer(self, function: Callable[[Tensor], Tensor], images: Tensor, int8: Int8Frozen | None = None) -> Tensor:
        """`function` over many images, a few at a time."""
        with self.mixed_precision(otherwise=int8):
            chunk = 64 if self.device.type == "cpu" else 512
            return torch.cat([function(part).float() for part in images.split(chunk)])

    def score(self, function: Callable[[Tensor], Tensor]) -> dict[str, float]:
        """Validation accuracy of a function from images to class scores."""
        scores = self.infer(function, self.validation["images"])
        return {"validation_accuracy": accuracy(scores, self.validation["targets"])}

    def descend(
        self,
        name: str,
        module: nn.Module,
        recipes: Recipes,
        loss: Callable[[Batch], Terms],
        validate: Callable[[], dict[str, float]],
        vary: Callable[[Batch], Batch] | None = None,
    ) -> None:
        """Minimise `loss` over the parameters of `module`, resuming where a killed run stopped.

        `vary` takes the place of the recipe's augmentation.
        """
        recipe, allowed = self._choose(name, recipes), None if self.smoke else self.minutes
        per_epoch = max(1, len(self.train["images"]) // recipe.batch)
        total = min(recipe.epochs * per_epoch, recipe.max_steps or recipe.epochs * per_epoch)
        module.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        take = Step(
            module, recipe, partial(self._terms, vary or partial(_augmented, recipe), loss, Int8Frozen()), self.device
        )

        self.lineage = hashlib.sha256(f"{self.lineage}{name}{recipe}{allowed}".encode()).hexdigest()
        saved = self.folder and self.folder / f"{name}-{self.lineage[:12]}.pt"
        self.state_files += [saved] if saved else []
        curve: list[dict[str, float]] = []
        if saved and saved.exists():
            state = torch.load(saved, map_location=self.device, weights_only=True)
            take.restore(state)
            curve = state["curve"]

        step, seconds = int(curve[-1]["step"]) if curve else 0, sum(point["seconds"] for point in curve)

        def progress() -> float:
            return seconds / (60 * allowed * recipes.share) if allowed else step / total

        order, title, saved_at = self._order(recipe, step), saved and f"{saved.parent.name} {name}", seconds
        with tqdm(desc=title, total=None if allowed else total, initial=step, mininterval=1, disable=not saved) as bar:
            while progress() < 1:
                first, before, started = step, seconds, time.perf_counter()
                torch.manual_seed(self.seed * 100_003 + len(self.stages) * 1009 + len(curve))
                module.train()
                sums: Terms = {}
                while step - first < (recipe.lap or per_epoch) and progress() < 1:
                    terms = take(next(order), recipe.learning_rate * _rate_share(progress()))
                    sums = {key: sums.get(key, 0) + term for key, term in terms.items()}
                    step, seconds = step + 1, before + time.perf_counter() - started
                    bar.update()

                module.eval()
                point = {f"{key}_loss": value.item() / (step - first) for key, value in sums.items()}
                if not all(map(math.isfinite, point.values())):
                    raise FerZooError(f"Training diverged in stage '{name}', at step {step}.")
                point |= validate() if saved else {}
                bar.set_postfix(point)
                seconds = before + time.perf_counter() - started
                point |= {"step": step, "seconds": seconds - before}
                curve.append({key: round(value, 4) for key, value in point.items()})
                if saved and (seconds - saved_at >= SAVE_EVERY or progress() >= 1):
                    with writing(saved) as file:
                        torch.save(take.state() | {"curve": curve}, file)
                    saved_at = seconds
        take.finish(step)
        module.eval()
        self.stages.append({"name": name, "recipe": asdict(recipe), "curve": curve})

    def forget(self) -> None:
        """Remove the state to resume from."""
        for file in self.state_files:
            file.unlink(missing_ok=True)

    def _terms(
        self, vary: Callable[[Batch], Batch], loss: Callable[[Batch], Terms], int8: Int8Frozen, rows: Tensor
    ) -> Terms:
        batch = vary({name: column[rows] for name, column in self.train.items()})
        with self.mixed_precision(otherwise=int8):
            return loss(batch)

    def _choose(self, stage: str, recipes: Recipes) -> Recipe:
        recipe = recipes.gpu if self.budget == "gpu" and not self.fine_tuning else recipes.cpu
        if self.schedule:
            recipe = self.schedule.applied_to(stage, recipes.cpu)
        elif self.fine_tuning:
            rate = recipe.learning_rate / 8
            recipe = replace(recipe, batch=32, learning_rate=rate, epochs=20, max_steps=FINE_TUNE_STEPS)
        if self.budget == "quick":
            recipe = replace(recipe, batch=min(recipe.batch, 64), max_steps=QUICK_STEPS)
        if self.epochs:
            recipe = replace(recipe, epochs=self.epochs, max_steps=None)
        return replace(recipe, batch=8, max_steps=2) if self.smoke else recipe

    def _order(self, recipe: Recipe, start: int) -> Iterator[Tensor]:
        """Each batch's row numbers, without end, from step `start` on."""
        shares = self.train["shares"] if "shares" in self.train else F.one_hot(self.train["targets"])
        first, skipped = divmod(start, max(1, len(shares) // recipe.batch))
        for number in count(first):
            order = sampling.epoch(recipe, shares, self.seed * 100_003 + len(self.stages) * 1009 + number)
            yield from order[skipped if number == first else 0 :].to(self.device)


def _augmented(recipe: Recipe, batch: Batch) -> Batch:
    images = augment(batch["images"], recipe.augment, recipe.erase, recipe.close_up)
    return batch | {"images": damage(images, recipe.damage)}


def _rate_share(progress: float) -> float:
    return min(1, 0.02 + progress / 0.05) * (1 + math.cos(math.pi * progress)) / 2
