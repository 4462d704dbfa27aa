"""Naming the machine that a figure was measured on."""

import torch


def processor(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    threads = torch.get_num_threads()
    name = torch.cpu.get_capabilities().get("cpu_name") or "unnamed"
    return f"{name} CPU, {threads} thread{'s' * (threads > 1)}"
