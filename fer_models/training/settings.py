"""What the user chose for a training run."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path

import torch

from fer_models.errors import InputError
from fer_models.training.recipe import Budget


@dataclass(frozen=True)
class Settings:
    runs: Path = Path("runs")  # checkpoints go in here, with `inputs` and resume state in `.state`
    budget: Budget | None = None  # by default, the device's
    device: str | None = None  # by default, CUDA where there is one
    seed: int = 0
    epochs: int | None = None
    smoke: bool = False
    overwrite: bool = False
    minutes: float | None = None  # of gradient descent, for each method
    start: str | None = None  # a checkpoint whose weights the recipe goes on from

    @property
    def inputs(self) -> Path:
        return self.runs / "inputs"

    def torch_device(self) -> torch.device:
        if self.device != "cpu" and not torch.cuda.is_available():
            if self.device == "cuda":
                raise InputError("torch sees no CUDA device here.")
            if shutil.which("nvidia-smi") and os.environ.get("CUDA_VISIBLE_DEVICES") not in ("", "-1"):
                raise InputError(
                    f"NVIDIA's driver is installed, but torch {torch.__version__} can't use a GPU. "
                    "Install a build of torch that suits the driver, or add --device cpu."
                )
        return torch.device(self.device or ("cuda" if torch.cuda.is_available() else "cpu"))

    def chosen_budget(self) -> Budget:
        return self.budget or ("gpu" if self.torch_device().type == "cuda" else "cpu")

    def folder(self, name: str) -> Path:
        """Where a checkpoint goes. Trial runs are named as such, so that none passes for the real one."""
        return self.runs / (name + ("-smoke" if self.smoke else "-quick" if self.budget == "quick" else ""))
