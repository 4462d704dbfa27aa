"""Reading, editing and making ONNX graphs, without importing the `onnx` package.

That import takes half a second, nearly all of it to register number types that these graphs don't use,
and would be the largest part of a first prediction. So only its generated protobuf module is run.
"""

import importlib.metadata
import runpy
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from onnx import GraphProto, ModelProto

_messages = runpy.run_path(str(importlib.metadata.distribution("onnx").locate_file("onnx/onnx_ml_pb2.py")))
Model: "type[ModelProto]" = _messages["ModelProto"]
TYPES = {"float32": 1, "uint8": 2, "int64": 7}  # ONNX's numbers for them
_ATTRIBUTES = {int: ("INT", "i"), bytes: ("STRING", "s"), list: ("INTS", "ints")}


def read_model(path: Path) -> "ModelProto":
    return Model.FromString(path.read_bytes())


def add_tensor(graph: "GraphProto", name: str, values: np.ndarray) -> str:
    graph.initializer.add(name=name, dims=values.shape, data_type=TYPES[values.dtype.name], raw_data=values.tobytes())
    return name


def add_node(
    graph: "GraphProto",
    operator: str,
    inputs: Sequence[str | np.ndarray],
    output: str = "",
    domain: str = "",
    **attributes: int | bytes | list[int],
) -> str:
    """Append a node, whose inputs are names or constants. Returns its output's name."""
    output = output or f"{operator}@{len(graph.node)}"
    names = [
        part if isinstance(part, str) else add_tensor(graph, f"{output}.{k}", part) for k, part in enumerate(inputs)
    ]
    node = graph.node.add(op_type=operator, input=names, output=[output], domain=domain)
    for name, value in attributes.items():
        kind, field = _ATTRIBUTES[type(value)]
        node.attribute.add(name=name, type=kind, **{field: value})
    return output
