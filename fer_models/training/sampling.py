"""The order in which training faces are drawn."""

import torch
from torch import Tensor

from fer_models.training.recipe import Recipe


def frequencies(shares: Tensor, balance: float) -> Tensor:
    """How often each face comes up in an epoch, given how much (N, classes) it belongs to each class."""
    weights = shares @ shares.mean(0).clamp(min=1e-9) ** -balance
    return weights / weights.mean()


def epoch(recipe: Recipe, shares: Tensor, seed: int) -> Tensor:
    """Row numbers (steps, batch) for one pass."""
    random, shares = torch.Generator().manual_seed(seed), shares.cpu()
    steps = max(1, len(shares) // recipe.batch)
    if recipe.by_class:
        classes = [rows for column in shares.T if len(rows := column.nonzero()[:, 0])]
        shape = steps, max(2, recipe.batch // len(classes))
        return torch.cat([rows[torch.randint(len(rows), shape, generator=random)] for rows in classes], dim=1)
    # Evenly spaced draws, so that each face comes up as near to its frequency as a whole number can be.
    mixed = torch.randperm(len(shares), generator=random)
    ends = frequencies(shares.double(), recipe.balance)[mixed].cumsum(0)
    drawn = mixed[torch.searchsorted(ends, torch.arange(len(shares)) + 0.5)]
    return drawn[torch.randperm(len(drawn), generator=random)][: steps * recipe.batch].view(steps, -1)
