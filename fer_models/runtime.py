"""Running networks on ONNX Runtime."""

import os

from google.protobuf.message import DecodeError

from fer_models.checkpoint import GRAPH, Checkpoint
from fer_models.errors import CheckpointError
from fer_models.graphs import read_model

# ONNX Runtime reports its use to Microsoft unless this is set before it starts.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

import onnxruntime

INPUT, OUTPUT = "crops", "probabilities"


def standalone(checkpoint: Checkpoint) -> bytes:
    """The checkpoint as one ONNX file: its graph with the weights filled in."""
    path = checkpoint.folder / GRAPH
    try:
        model = read_model(path)
        graph = model.graph
        classes = graph.output[0].type.tensor_type.shape.dim[1].dim_value
    except (OSError, DecodeError, IndexError) as error:
        raise CheckpointError(f"{path} can't be read: {error}") from error
    if classes != len(checkpoint.config.labels):
        raise CheckpointError(f"{path} has {classes} outputs for {len(checkpoint.config.labels)} labels.")

    tensors, weights = checkpoint.tensors(), graph.input[1:]
    wanted = {i.name: tuple(d.dim_value for d in i.type.tensor_type.shape.dim) for i in weights}
    checkpoint.check_shapes(tensors, wanted)
    used = {name for node in graph.node for name in node.input}
    for value in weights:
        if value.name in used:
            kind, content = value.type.tensor_type.elem_type, tensors.pop(value.name).tobytes()
            graph.initializer.add(name=value.name, dims=wanted[value.name], data_type=kind, raw_data=content)
    del graph.input[1:]
    notes = {"name": checkpoint.config.name, "labels": ",".join(checkpoint.config.labels), "pixels": "0..1"}
    for key, note in notes.items():
        model.metadata_props.add(key=key, value=note)
    return model.SerializeToString()


def session(model: bytes, threads: int | None = None) -> onnxruntime.InferenceSession:
    """A CPU session, which any number of threads may run at once."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads or 0
    # The detector and each model have a pool of their own; spinning ones would starve each other.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
