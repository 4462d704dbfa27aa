"""Our models learn two heads, one for FER2013's labels and one for FER+'s votes, and ship one made from both."""

from collections.abc import Callable, Mapping, Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from fer_models.labels import ALL, BASIC
from fer_models.training.loop import Batch, Run, Terms, accuracy
from fer_models.training.sampling import frequencies

HEADS = [len(BASIC), len(ALL)]
NAMES = ("fer2013", "ferplus")
TEMPERATURE = 2.0
TAUGHT = (0.3, 1.0)  # each head's weight in the teacher's loss; the teacher knows FER2013's labels no better


def rows_of(labels: Sequence[str]) -> list[int]:
    """For each row of the two heads, the one to start from in a single head. Contempt is nearest to neutral."""
    return [labels.index(label if label in labels else "neutral") for label in (*BASIC, *ALL)]


def class_shares(batch: Batch) -> Tensor:
    """How much each face belongs to each class, by both sets of labels."""
    return (batch["votes"] / 10 + F.one_hot(batch["fer2013"], len(ALL))) / 2


def label_loss(logits: Tensor, batch: Batch) -> Terms:
    original, voted = logits.split(HEADS, dim=1)
    return {
        "fer2013": 0.5 * F.cross_entropy(original, batch["fer2013"], label_smoothing=0.05),
        # Votes for "unknown" and "not a face" are left out of the share, so such images weigh less.
        "ferplus": F.cross_entropy(voted, batch["votes"] / 10),
    }


def teacher_loss(logits: Tensor, batch: Batch) -> Terms:
    """Match what the teacher said of the undamaged face."""
    learned, taught = ((both / TEMPERATURE).split(HEADS, dim=1) for both in (logits, batch["answers"]))
    return {
        f"teacher_{name}": weight * TEMPERATURE**2 * F.cross_entropy(mine, theirs.softmax(1))
        for name, weight, mine, theirs in zip(NAMES, TAUGHT, learned, taught, strict=True)
    }


def validate(run: Run, network: Callable[[Tensor], Tensor], faces: int | None = None) -> dict[str, float]:
    outputs = run.infer(network, run.validation["images"][:faces]).split(HEADS, dim=1)
    return {
        f"validation_accuracy_{name}": accuracy(scores, run.validation[name][:faces])
        for name, scores in zip(NAMES, outputs, strict=True)
    }


def shares_seen(train: Batch, balance: float) -> Tensor:
    """Each head's classes' shares of what was drawn, side by side."""
    targets = torch.cat([F.one_hot(train["fer2013"], len(BASIC)), train["votes"] / 10], dim=1)
    return frequencies(class_shares(train), balance) @ targets / len(targets)


@torch.no_grad()
def merge(both: nn.Linear, into: nn.Linear, seen: Tensor, blend: float, correction: float) -> None:
    """Make one head: FER+'s, moved `blend` of the way to FER2013's, less `correction` times the log of the shares seen.

    FER2013 has no contempt, so that class keeps its odds against neutral.
    """
    bias = both.bias - correction * seen.clamp(min=1e-6).log()
    for theirs, mine in ((both.weight, into.weight), (bias, into.bias)):
        original, voted = theirs.split(HEADS)
        towards = (original - voted[: len(BASIC)])[[*range(len(BASIC)), BASIC.index("neutral")]]
        mine.copy_((voted + blend * towards)[: len(mine)])


def lean(head: nn.Linear, labels: Sequence[str], by: Mapping[str, float]) -> None:
    """Add to some classes' logits."""
    head.bias.data += head.bias.new_tensor([by.get(label, 0) for label in labels])
