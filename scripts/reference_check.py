"""How many times longer does the timing reference take in eager torch than in ONNX Runtime?

Usage: python -m scripts.reference_check
"""

from functools import partial

import timm
import torch

from leaderboard.reference import IN_EAGER_TORCH, resnet18
from leaderboard.timing import hardware, in_turns, median_ms

if __name__ == "__main__":
    torch.set_num_threads(1)
    eager = partial(timm.create_model("resnet18").eval(), torch.zeros(1, 3, 224, 224))
    with torch.inference_mode():
        slow, fast = in_turns([partial(median_ms, job) for job in (eager, resnet18())], rounds=25)
    print(f"{slow:.1f} ms ÷ {fast:.1f} ms = {slow / fast:.2f} on {hardware()}; the board uses {IN_EAGER_TORCH}.")
