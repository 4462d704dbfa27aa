"""Running networks on ONNX Runtime."""

import os
import platform
from collections.abc import Callable

import numpy as np
from google.protobuf.message import DecodeError

from fer_models.checkpoints.files import GRAPH, Checkpoint
from fer_models.checkpoints.graphs import add_tensor, read_model
from fer_models.checkpoints.int8 import use_int8
from fer_models.errors import CheckpointError

# ONNX Runtime reports its use to Microsoft unless this is set before it starts.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

import onnxruntime

INPUT, OUTPUT = "crops", "probabilities"
BATCH = 16  # faces per run; more is no faster and takes more memory

Network = Callable[[np.ndarray], np.ndarray]  # (N, 48, 48) uint8 to probabilities


def standalone(checkpoint: Checkpoint, tuned: bool = False) -> bytes:
    """The checkpoint as one ONNX file: its graph with the weights filled in.

    A `tuned` one is for ONNX Runtime on this processor; any other is exact, and runs anywhere.
    """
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
    if tuned and platform.machine().lower() in ("x86_64", "amd64"):  # elsewhere the kernel may be emulated
        use_int8(model, tensors)
    used = {name for node in graph.node for name in node.input}
    for name in wanted:
        if name in used:
            add_tensor(graph, name, tensors.pop(name))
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
    # Weights are repacked on loading, and an arena would never give back the space of the originals.
    options.add_session_config_entry("session.use_device_allocator_for_initializers", "1")
    loaded = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    loaded.disable_fallback()
    loaded._model_bytes = None  # a whole copy of the file, kept only to fall back to another provider
    return loaded


def cpu_network(checkpoint: Checkpoint, threads: int | None = None) -> Network:
    loaded = session(standalone(checkpoint, tuned=True), threads)
    shrinking = onnxruntime.RunOptions()  # a batch's working memory is given back after its last run
    shrinking.add_run_config_entry("memory.enable_memory_arena_shrinkage", "cpu:0")

    def run(crops: np.ndarray) -> np.ndarray:
        probabilities = np.empty((len(crops), len(checkpoint.config.labels)), np.float32)
        for start in range(0, len(crops), BATCH):
            part = crops[start : start + BATCH, None] / np.float32(255)
            options = shrinking if len(crops) > 1 and start + BATCH >= len(crops) else None
            probabilities[start : start + BATCH] = loaded.run(None, {INPUT: part}, options)[0]
        return probabilities

    return run
