"""Classifiers of timm and Transformers, each behind its own preprocessing. No code from the Hub is run."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image

from fer_models.checkpoints.spec import Spec
from fer_models.errors import InputError
from leaderboard.contenders.base import Contender
from leaderboard.results import Entry

# The network, from pictures to its logits, its classes where it names them, and the crops that it takes.
Loaded = tuple[torch.nn.Module, Callable[[list[Image.Image]], torch.Tensor], list[str], Spec]


def from_library(library: str, name: str, threads: int | None) -> Contender:
    name = name.removeprefix("hf-hub:")
    local = Path(name).is_dir()
    try:
        network, logits, labels, spec = _timm(name, local) if library == "timm" else _transformers(name)
    except (OSError, ValueError, RuntimeError, KeyError) as error:
        raise InputError(f"{library} can't load '{name}': {error}") from error
    if threads:
        torch.set_num_threads(threads)

    @torch.inference_mode()
    def function(crops: np.ndarray) -> np.ndarray:
        return logits([Image.fromarray(crop) for crop in crops]).float().softmax(1).numpy()

    entry = Entry(
        name=Path(name).resolve().name if local else name,
        link="" if local or "/" not in name else f"https://huggingface.co/{name}",
        parameters=sum(parameter.numel() for parameter in network.eval().parameters()),
    )
    return Contender(entry, function, labels, spec)


def _timm(name: str, local: bool) -> Loaded:
    import timm

    network: Any = timm.create_model(f"local-dir:{name}" if local else f"hf-hub:{name}" if "/" in name else name, True)
    wanted = timm.data.resolve_model_data_config(network)
    transform = timm.data.create_transform(**wanted)
    channels, *sides = wanted["input_size"]
    spec = Spec(int(max(sides) / wanted["crop_pct"]), channels)  # the size from which it takes the middle
    labels = network.pretrained_cfg.get("label_names") or []
    return network, lambda pictures: network(torch.stack([transform(p) for p in pictures])), labels, spec


def _transformers(name: str) -> Loaded:
    from transformers import AutoImageProcessor, AutoModelForImageClassification

    network, report = AutoModelForImageClassification.from_pretrained(
        name, trust_remote_code=False, output_loading_info=True
    )
    if report["missing_keys"]:  # which it would fill with random numbers
        raise ValueError(
            f"it is not a trained classifier, since it lacks {', '.join(sorted(report['missing_keys'])[:3])}."
        )
    processor = AutoImageProcessor.from_pretrained(name, trust_remote_code=False)
    sides = processor.size
    spec = Spec(sides.get("shortest_edge") or sides["height"], getattr(network.config, "num_channels", 3))
    labels = [label for _, label in sorted(network.config.id2label.items())]

    def logits(pictures: list[Image.Image]) -> torch.Tensor:
        return network(**processor(pictures, return_tensors="pt")).logits

    return network, logits, [] if labels[0] == "LABEL_0" else labels, spec
