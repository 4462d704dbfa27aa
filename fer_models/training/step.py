"""One step of gradient descent. On CUDA it is captured as a graph, since these networks are faster than Python."""

import logging
from collections.abc import Callable

import torch
from timm.optim import create_optimizer_v2
from torch import Tensor, nn
from torch.optim.swa_utils import get_ema_multi_avg_fn

from fer_models.training.recipe import Recipe

Terms = dict[str, Tensor]  # named parts of a loss; the loop minimises their sum

WARM_UP = 3  # steps before capturing, in which kernels are chosen and the optimiser makes its state

log = logging.getLogger(__name__)


class Step:
    """`loss` takes the row numbers of a batch."""

    def __init__(
        self, module: nn.Module, recipe: Recipe, loss: Callable[[Tensor], Terms], device: torch.device
    ) -> None:
        self.module, self.recipe, self.loss = module, recipe, loss
        self.capturing = device.type == "cuda"
        self.optimiser = create_optimizer_v2(
            module,
            "adamw",
            recipe.learning_rate,
            recipe.weight_decay,
            betas=recipe.betas,
            fused=True,
            capturable=self.capturing,
        )
        self.rate = torch.zeros((), device=device)  # a tensor, so that a captured step sees it change
        frozen = {key for key, tensor in module.named_parameters() if not tensor.requires_grad}
        self.learned = {key: tensor for key, tensor in module.state_dict().items() if key not in frozen}
        self.averaged = [tensor for tensor in self.learned.values() if tensor.is_floating_point() and recipe.average]
        self.averages = [tensor.clone() for tensor in self.averaged]
        self._taken = 0
        self._replay: Callable[[Tensor], Terms] | None = None

    def __call__(self, rows: Tensor, rate: float) -> Terms:
        self.rate.fill_(rate)
        self._taken += 1
        if self.capturing and self._taken > WARM_UP and not self._replay:
            self._capture(rows)
        return (self._replay or self.take)(rows)

    def take(self, rows: Tensor) -> Terms:
        """Nothing here may wait for the device, or it could not be captured."""
        for group in self.optimiser.param_groups:
            group["lr"] = self.rate
        self.optimiser.zero_grad()
        terms = self.loss(rows)
        torch.stack([term.float() for term in terms.values()]).sum().backward()
        nn.utils.clip_grad_norm_(self.module.parameters(), self.recipe.clip)
        self.optimiser.step()
        if self.averages:
            get_ema_multi_avg_fn(self.recipe.average)(self.averages, self.averaged, self._taken)
        return {key: term.detach().float() for key, term in terms.items()}

    def _capture(self, rows: Tensor) -> None:
        graph, fixed = torch.cuda.CUDAGraph(), rows.clone()
        try:
            with torch.cuda.graph(graph):
                terms = self.take(fixed)
        except RuntimeError as error:
            log.warning("The step can't be captured, so training will be slower: %s", error)
            self.capturing = False
            return

        def replay(rows: Tensor) -> Terms:
            fixed.copy_(rows)
            graph.replay()
            return terms

        self._replay = replay

    def state(self) -> dict[str, object]:
        return {"module": self.learned, "optimiser": self.optimiser.state_dict(), "averages": self.averages}

    def restore(self, state: dict) -> None:
        self.module.load_state_dict(self.module.state_dict() | state["module"])
        self.optimiser.load_state_dict(state["optimiser"])
        self.averages = state["averages"]

    def finish(self, steps: int) -> None:
        """Put the averages in the weights' place, if the run was long enough for them to have forgotten its start."""
        if self.recipe.average**steps < 1e-4:
            for tensor, average in zip(self.averaged, self.averages, strict=True):
                tensor.copy_(average)
