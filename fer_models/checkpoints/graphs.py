"""Reading and editing ONNX files with protobuf alone.

Importing the `onnx` package takes longer than the whole of a first prediction. So the few fields of the format that
are needed are declared here, under their numbers in `onnx.proto`. Protobuf carries all the others through unchanged.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

Message = Any  # protobuf makes their classes as it runs

_FIELDS = {  # each is a number, a type and a name; a star means that it repeats
    "Model": "7 Graph graph, 8 Opset* opset_import, 14 Entry* metadata_props",
    "Opset": "1 string domain, 2 int64 version",
    "Entry": "1 string key, 2 string value",
    "Graph": "1 Node* node, 2 string name, 5 Tensor* initializer, 11 Value* input, 12 Value* output, "
    "13 Value* value_info",
    "Node": "1 string* input, 2 string* output, 4 string op_type, 5 Attribute* attribute, 7 string domain",
    "Attribute": "1 string name, 2 float f, 3 int64 i, 8 int64* ints, 20 int32 type",
    "Tensor": "1 int64* dims, 2 int32 data_type, 8 string name, 9 bytes raw_data, 13 Entry* external_data, "
    "14 int32 data_location",
    "Value": "1 string name, 2 Type type",
    "Type": "1 TensorType tensor_type",
    "TensorType": "2 Shape shape",
    "Shape": "1 Dimension* dim",
    "Dimension": "1 int64 dim_value, 2 string dim_param",
}
TYPES = {"float32": 1, "uint8": 2, "int32": 6, "int64": 7, "bool": 9}  # ONNX's numbers for them
_ATTRIBUTES = {int: (2, "i"), list: (7, "ints")}


def _model_class() -> Any:
    file = descriptor_pb2.FileDescriptorProto(name="onnx_subset.proto")
    for message, fields in _FIELDS.items():
        declared = file.message_type.add(name=message)
        for number, kind, name in map(str.split, fields.split(",")):
            label, kind = "LABEL_REPEATED" if "*" in kind else "LABEL_OPTIONAL", kind.rstrip("*")
            typed = {"type_name": kind} if kind in _FIELDS else {"type": f"TYPE_{kind.upper()}"}
            declared.field.add(name=name, number=int(number), label=label, **typed)
    return message_factory.GetMessages([file], descriptor_pool.DescriptorPool())["Model"]


Model = _model_class()


def shape_of(value: Message) -> tuple[int, ...]:
    """Of an input or an output; a side that may vary is 0."""
    return tuple(side.dim_value for side in value.type.tensor_type.shape.dim)


def attribute(node: Message, name: str, default: float) -> float:
    """One of a node's numbers."""
    return next((given.f or given.i for given in node.attribute if given.name == name), default)


def keep_outputs(graph: Message, kept: slice) -> None:
    """Drop the other outputs, and the nodes, constants and inputs that only they need."""
    needed = {output.name for output in graph.output[kept]}
    _keep(graph.output, [output.name in needed for output in graph.output])
    for node in reversed(graph.node):
        if needed.intersection(node.output):
            needed.update(name for name in node.input if name)
    _keep(graph.node, [bool(needed.intersection(node.output)) for node in graph.node])
    for values in (graph.input, graph.initializer):
        _keep(values, [value.name in needed for value in values])


def _keep(field: Message, wanted: Sequence[bool]) -> None:
    for index in reversed(range(len(wanted))):
        if not wanted[index]:
            del field[index]


def add_tensor(graph: Message, name: str, values: np.ndarray, external: bool = False) -> str:
    """A constant. An `external` one is only declared, and its values are handed to the session."""
    place = {"data_location": 1, "external_data": [{"key": "location", "value": "weights"}]}
    content = place if external else {"raw_data": values.tobytes()}
    graph.initializer.add(name=name, dims=values.shape, data_type=TYPES[values.dtype.name], **content)
    return name


def add_node(
    graph: Message,
    operator: str,
    inputs: Sequence[str | np.ndarray],
    output: str = "",
    domain: str = "",
    **attributes: int | list[int],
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
