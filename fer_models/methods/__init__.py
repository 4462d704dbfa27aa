"""The registry of methods. Importing it does not import torch."""

from importlib import import_module
from typing import Any

# module in this package: its class
METHODS = {
    "distilled": "Distilled",
    "siglip": "Siglip",
    "onpp_cnn": "OnppCnn",
    "gap_svm": "GapSvm",
    "cycle_neutral": "CycleNeutral",
    "dmtl": "Dmtl",
    "fusion_resnet": "FusionResnet",
}


def method_class(name: str) -> type[Any]:
    """A subclass of `base.Method`."""
    return getattr(import_module(f"{__name__}.{name}"), METHODS[name])
