"""How a model decided: a class heat map, and the method's own pictures and numbers."""

import json
import logging
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from fer_models.checkpoints.files import GRAPH, Checkpoint, open_checkpoint
from fer_models.checkpoints.graphs import Message, Model, keep_outputs
from fer_models.checkpoints.runtime import INPUT, SHOWN, session, weight_shapes
from fer_models.checkpoints.spec import as_input
from fer_models.errors import FerZooError, needs_extra
from fer_models.faces.read import Picture, read_image
from fer_models.render import lay_heat

FORMAT_1 = Path(__file__).with_name("format_1")

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Explanation:
    label: str
    heat_map: np.ndarray  # (size, size) in 0..1, over the crop
    crop: np.ndarray
    transform: np.ndarray  # from the photo to the crop
    checkpoint: Checkpoint = field(repr=False)
    neutralised: Callable[[Picture], np.ndarray] = field(repr=False)  # the photo, with this face at rest

    @property
    def pictures(self) -> dict[str, np.ndarray]:
        """uint8: "Crop", which is what the model saw, and then the method's own, in grey."""
        return self._shown[0]

    @property
    def readings(self) -> dict[str, dict[str, float]]:
        """The method's own intermediate numbers, in named groups."""
        return self._shown[1]

    @cached_property
    def _shown(self) -> tuple[dict[str, np.ndarray], dict[str, dict[str, float]]]:
        """Worked out only if asked for."""
        return method_shows(self.checkpoint, self.crop)

    def overlay(self, photo: Picture) -> np.ndarray:
        """The photo that the face came from, with the heat map on the face."""
        return lay_heat(read_image(photo).copy(), self.heat_map, self.transform)


def method_shows(checkpoint: Checkpoint, crop: np.ndarray) -> tuple[dict[str, np.ndarray], dict[str, dict[str, float]]]:
    """An explanation's pictures and readings. The weights are read for this one run, so no copy stays in memory."""
    pictures, readings = {"Crop": crop}, {}
    if viewer := _viewer(checkpoint.folder, (checkpoint.folder / GRAPH).read_bytes()):
        network, shapes, names = viewer
        inputs = checkpoint.tensors(shapes) | {INPUT: as_input(crop[None])}
        outputs = iter(network.run(None, {given.name: inputs[given.name] for given in network.get_inputs()}))
        for name in names["pictures"]:
            pictures[name] = (255 * next(outputs).clip(0, 1)).round().astype(np.uint8)
        for group, keys in names["readings"].items():
            readings[group] = dict(zip(keys, next(outputs).tolist(), strict=True))
    return pictures, readings


@lru_cache(16)
def _viewer(folder: Path, graph: bytes) -> tuple[Any, dict[str, tuple[int, ...]], dict[str, Any]] | None:
    """A session for the graph's other outputs, the shapes of the weights, and the outputs' names."""
    model = Model.FromString(graph)
    shapes = weight_shapes(model)
    if SHOWN not in _notes(model):
        model = _for_format_1(open_checkpoint(folder), shapes) or model
    if len(model.graph.output) == 1:
        return None
    keep_outputs(model.graph, slice(1, None))
    return session(model.SerializeToString(), threads=1), shapes, json.loads(_notes(model)[SHOWN])


def _notes(model: Message) -> dict[str, str]:
    return {note.key: note.value for note in model.metadata_props}


def _for_format_1(old: Checkpoint, shapes: dict[str, tuple[int, ...]]) -> Message | None:
    """Its own graph gives only probabilities. One is kept for each method as it shipped; a variant needs torch."""
    if not (path := FORMAT_1 / f"{old.config.method}.onnx").exists():
        return None
    model = Model.FromString(path.read_bytes())
    labels, options = json.loads(_notes(model)["made for"])
    if labels == old.config.labels and options | old.config.options == options and weight_shapes(model) == shapes:
        return model
    try:
        with needs_extra(f"Showing the method's own pictures for {old.folder}, which is in format 1,"):
            from fer_models.training import modules
    except FerZooError as error:
        log.warning("%s", error)
        return None
    return Model.FromString(modules.to_graph(modules.load(old.folder)))
