"""Between checkpoints and torch modules."""

import copy
import logging
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch
from safetensors.torch import save as serialise
from torch import Tensor, nn
from torch.func import functional_call
from torch.utils.flop_counter import FlopCounterMode

from fer_models.checkpoints.files import CONFIG, GRAPH, WEIGHTS, Config, open_checkpoint
from fer_models.checkpoints.runtime import INPUT, OUTPUT
from fer_models.errors import CheckpointError
from fer_models.methods import METHODS, method_class
from fer_models.methods.base import Method
from fer_models.storage import write_bytes

if TYPE_CHECKING:
    from onnx import ModelProto


def load(model: str | Path) -> Method:
    checkpoint = open_checkpoint(model)
    config = checkpoint.config
    try:
        module = method_class(config.method)(config.labels, **config.options)
    except (TypeError, KeyError, RuntimeError) as error:
        raise CheckpointError(f"{checkpoint.folder / CONFIG} describes no network: {error}") from error
    tensors = checkpoint.tensors()
    checkpoint.check_shapes(tensors, {name: tuple(t.shape) for name, t in module.state_dict().items()})
    module.load_state_dict({name: torch.from_numpy(t) for name, t in tensors.items()})
    return module.eval()


def relabelled(model: str | Path, labels: Sequence[str]) -> Method:
    """A checkpoint's network with these labels, ready to be fine-tuned."""
    parent = load(model)
    module = type(parent)(labels, **parent.options)
    module.inherit(parent)
    return module


def save(module: Method, folder: Path, name: str, training: dict[str, Any] | None = None) -> None:
    module = copy.deepcopy(module).eval()
    module.to("cpu", memory_format=torch.contiguous_format)  # type: ignore[call-overload]
    tensors = {k: (t.half() if t.is_floating_point() else t).contiguous() for k, t in module.state_dict().items()}
    if broken := [key for key, t in tensors.items() if not t.isfinite().all()]:
        raise CheckpointError(f"These weights are not finite in fp16: {', '.join(broken[:4])}.")
    with FlopCounterMode(display=False) as counter:
        module(torch.zeros(1, 1, 48, 48))
    config = Config(
        name=name,
        method=next(key for key, name in METHODS.items() if name == type(module).__name__),
        labels=list(module.labels),
        options=module.options,
        card=module.card,
        parameters=sum(parameter.numel() for parameter in module.parameters()),
        macs=counter.get_total_flops() // 2,
        training=training or {},
    )
    # The config goes last: a folder counts as a checkpoint once it is there.
    files = {GRAPH: _graph(module), WEIGHTS: serialise(tensors), CONFIG: config.to_json().encode()}
    for file, content in files.items():
        write_bytes(folder / file, content)


class _WeightsAsInputs(nn.Module):
    def __init__(self, module: Method) -> None:
        super().__init__()
        self.call = lambda weights, crops: functional_call(module, weights, crops)

    def forward(self, crops: Tensor, weights: dict[str, Tensor]) -> Tensor:
        return self.call(weights, crops).softmax(1)


def to_onnx(module: nn.Module, **options: Any) -> "ModelProto":
    """`torch.onnx.export` in evaluation mode, without its chatter."""
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"), torch.no_grad():  # the exporter's own deprecations
        program = torch.onnx.export(module.eval(), verbose=False, **options)
    assert program is not None
    return program.model_proto


def _graph(module: Method) -> bytes:
    """The module in ONNX without its weights, so that they are stored once for both runtimes."""
    weights = dict(module.state_dict())
    model = to_onnx(
        _WeightsAsInputs(module),
        kwargs={"crops": torch.rand(3, 1, 48, 48), "weights": weights},
        input_names=[INPUT, *weights],
        output_names=[OUTPUT],
        dynamic_shapes={"crops": {0: "faces"}, "weights": dict.fromkeys(weights)},
        opset_version=18,
    )
    # Notes on each node hold stack traces, and with them the trainer's paths.
    graph = model.graph
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.initializer):
        part.ClearField("metadata_props")
    graph.ClearField("value_info")
    return model.SerializeToString()
