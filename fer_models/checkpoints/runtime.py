"""Running networks on ONNX Runtime."""

import ctypes
import os
import platform
import re

import numpy as np
from google.protobuf.message import DecodeError

from fer_models.checkpoints.files import GRAPH, Checkpoint
from fer_models.checkpoints.graphs import Message, Model, add_tensor, keep_outputs, shape_of
from fer_models.checkpoints.int8 import use_int8
from fer_models.checkpoints.portable import spell_out
from fer_models.checkpoints.spec import as_input
from fer_models.errors import CheckpointError, InputError

# ONNX Runtime reports its use to Microsoft unless this is set before it starts.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

import onnxruntime

INPUT, OUTPUT = "crops", "probabilities"
SHOWN = "shown"  # the graph's note that names its other outputs: the method's own pictures and readings
CPU = "CPUExecutionProvider"
# Pixels in one run. On a CPU, more than 16 small faces are no faster and take more memory.
CPU_BATCH, DEVICE_BATCH = 40_000, 2_000_000
SMALL = 10_000  # values in a batch whose working memory is worth keeping, such as the few faces of a frame

Tensors = dict[str, np.ndarray]


def read_graph(checkpoint: Checkpoint) -> Message:
    path, spec = checkpoint.folder / GRAPH, checkpoint.config.spec
    try:
        model = Model.FromString(path.read_bytes())
        takes, classes = shape_of(model.graph.input[0])[1:], shape_of(model.graph.output[0])[1]
    except (OSError, DecodeError, IndexError) as error:
        raise CheckpointError(f"{path} can't be read: {error}") from error
    if classes != len(spec.labels):
        raise CheckpointError(f"{path} has {classes} outputs for {len(spec.labels)} labels.")
    if takes != (spec.channels, spec.size, spec.size):
        raise CheckpointError(f"{path} takes crops of shape {takes}, which is not its config's spec.")
    return model


def weight_shapes(model: Message) -> dict[str, tuple[int, ...]]:
    return {weight.name: shape_of(weight) for weight in model.graph.input[1:]}


def predicting_graph(checkpoint: Checkpoint, int8: bool = False) -> tuple[Message, Tensors]:
    """The graph from crops to probabilities alone, and the weights that it uses."""
    model = read_graph(checkpoint)
    tensors = checkpoint.tensors(weight_shapes(model))
    keep_outputs(model.graph, slice(1))
    if int8:
        use_int8(model, tensors)
    del model.graph.input[1:], model.metadata_props[:]
    used = {name for node in model.graph.node for name in node.input}
    return model, {name: tensor for name, tensor in tensors.items() if name in used}


def session(
    model: bytes, threads: int | None = None, weights: Tensors | None = None, device: str = "cpu"
) -> onnxruntime.InferenceSession:
    """Any number of threads may run it at once. It takes a copy of `weights`, the model's external constants."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads or 0
    # The detector and each model have a pool of their own; spinning ones would starve each other.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    # Weights are repacked on loading, and an arena would never give back the space of the originals.
    options.add_session_config_entry("session.use_device_allocator_for_initializers", "1")
    if weights:
        values = [onnxruntime.OrtValue.ortvalue_from_numpy(tensor) for tensor in weights.values()]
        options.add_external_initializers(list(weights), values)
    name, settings = provider(device)
    loaded = onnxruntime.InferenceSession(model, options, [(name, settings)], enable_fallback=False)
    if name not in loaded.get_providers():  # it would go on with the CPU
        raise InputError(f"device '{device}' can't be started; ONNX Runtime's own message is above.")
    return loaded


def provider(device: str) -> tuple[str, dict[str, str]]:
    """ONNX Runtime's name and settings for `cpu`, `cuda`, `cuda:1`, `coreml` and the like."""
    known = {name.removesuffix("ExecutionProvider").lower(): name for name in onnxruntime.get_available_providers()}
    known.pop("azure", None)  # it only calls services
    match = re.fullmatch(r"(\w+)(?::(\d+))?", device.lower()) if isinstance(device, str) else None
    if not match or match[1] not in known:
        raise InputError(
            f"device must be one of {', '.join(known)}, not {device!r}. "
            "For cuda, install onnxruntime-gpu in place of onnxruntime."
        )
    return known[match[1]], {"device_id": match[2]} if match[2] else {}


class Network:
    """A checkpoint, from uint8 crops to probabilities."""

    def __init__(self, checkpoint: Checkpoint, threads: int | None = None, device: str = "cpu") -> None:
        on_cpu, spec = provider(device)[0] == CPU, checkpoint.config.spec
        # On other processors the 8-bit kernel may be emulated.
        model, weights = predicting_graph(checkpoint, on_cpu and platform.machine().lower() in ("x86_64", "amd64"))
        for name, tensor in weights.items():
            add_tensor(model.graph, name, tensor, external=True)
        try:
            self._session = session(model.SerializeToString(), threads, weights, device)
        except InputError:
            raise
        except Exception as error:  # ONNX Runtime's errors share no narrower base
            raise CheckpointError(f"{checkpoint.folder / GRAPH} can't be run on {device}: {error}") from error
        weights.clear()
        if platform.libc_ver()[0] == "glibc":  # it would keep the space of the copies made while loading
            ctypes.CDLL(None).malloc_trim(0)
        self._classes = len(spec.labels)
        self._batch = max(1, (CPU_BATCH if on_cpu else DEVICE_BATCH) // spec.size**2)
        self._shrinking = onnxruntime.RunOptions()  # a batch's working memory is given back after its last run
        self._shrinking.add_run_config_entry("memory.enable_memory_arena_shrinkage", "cpu:0")

    def __call__(self, crops: np.ndarray) -> np.ndarray:
        probabilities = np.empty((len(crops), self._classes), np.float32)
        for start in range(0, len(crops), self._batch):
            part = slice(start, start + self._batch)
            options = self._shrinking if len(crops) > 1 and crops.size > SMALL and part.stop >= len(crops) else None
            probabilities[part] = self._session.run(None, {INPUT: as_input(crops[part])}, options)[0]
        return probabilities


def standalone(checkpoint: Checkpoint) -> bytes:
    """The checkpoint as one ONNX file, in exact arithmetic and standard operators, with every weight inside."""
    (model, weights), config = predicting_graph(checkpoint), checkpoint.config
    spell_out(model.graph, config.spec.size)
    while weights:
        add_tensor(model.graph, *weights.popitem())
    notes = {"name": config.name, "labels": ",".join(config.labels), "pixels": "0..1", "spec": config.spec.to_json()}
    for key, note in notes.items():
        model.metadata_props.add(key=key, value=note)
    return model.SerializeToString()
