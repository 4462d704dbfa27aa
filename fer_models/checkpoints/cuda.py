"""Large batches of ready-cut faces on a CUDA device. Photos stay on the CPU, where decoding and detection are."""

import shutil
import threading
import time
from pathlib import Path

import numpy as np

from fer_models.checkpoints.runtime import Network

START_SECONDS = 5.0  # about what importing torch and waking the device cost; less work than that stays on the CPU
BATCH = 256


def _device() -> str | None:
    if not shutil.which("nvidia-smi"):  # spares machines without a driver the import
        return None
    import torch

    return "cuda" if torch.cuda.is_available() else None


def _load(checkpoint: Path, device: str) -> Network:
    import torch

    from fer_models.training.modules import load

    module = load(checkpoint).to(device)

    @torch.inference_mode()
    def run(crops: np.ndarray) -> np.ndarray:
        with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
            parts = torch.tensor(crops)[:, None].split(BATCH)
            return torch.cat([module(part.to(device) / 255).softmax(1) for part in parts]).cpu().numpy()

    return run


class Faster:
    """Runs `on_cpu`, or the checkpoint on a CUDA device once a race on a large batch has shown that to be faster."""

    def __init__(self, checkpoint: Path, on_cpu: Network) -> None:
        self._checkpoint, self._on_cpu = checkpoint, on_cpu
        self._on_device: Network | None = None
        self._raced, self._racing = False, threading.Lock()

    def __call__(self, crops: np.ndarray) -> np.ndarray:
        if len(crops) <= BATCH:
            return self._on_cpu(crops)
        started = time.perf_counter()
        first, rest = self._on_cpu(crops[:BATCH]), crops[BATCH:]
        seconds = time.perf_counter() - started
        try:
            if seconds * len(rest) / BATCH > START_SECONDS:
                self._race(crops[:BATCH], seconds)
            others = (self._on_device or self._on_cpu)(rest)
        except RuntimeError:  # the device is full, or too old for this torch
            self._on_device, others = None, self._on_cpu(rest)
        return np.concatenate([first, others])

    def _race(self, crops: np.ndarray, cpu_seconds: float) -> None:
        with self._racing:
            raced, self._raced = self._raced, True
            if not raced and (device := _device()):
                network = _load(self._checkpoint, device)
                network(crops)  # the first run chooses kernels
                started = time.perf_counter()
                network(crops)
                self._on_device = network if time.perf_counter() - started < cpu_seconds else None
