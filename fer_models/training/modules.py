"""Between checkpoints and torch modules."""

import copy
import json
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

from fer_models.checkpoints.config import Config
from fer_models.checkpoints.files import CONFIG, GRAPH, WEIGHTS, open_checkpoint, read_tensors
from fer_models.checkpoints.runtime import INPUT, OUTPUT, SHOWN
from fer_models.errors import CheckpointError, InputError
from fer_models.methods import METHODS, method_class
from fer_models.methods.base import Method
from fer_models.storage import write_bytes, writing_folder

if TYPE_CHECKING:
    from onnx import ModelProto


def new(method: str, labels: Sequence[str], **options: Any) -> Method:
    """A network that is yet to be trained. If it has a frozen backbone, that is in place."""
    module = method_class(method)(labels, **options)
    if module.frozen:
        frozen = {name for name, parameter in module.named_parameters() if not parameter.requires_grad}
        tensors = {name: torch.from_numpy(t) for name, t in read_tensors(module.frozen.fetch(), frozen)}
        if missing := sorted(frozen - tensors.keys()):
            raise CheckpointError(f"{module.frozen.repository} lacks {', '.join(missing[:4])}.")
        module.load_state_dict(tensors, strict=False)
    return module


def load(model: str | Path) -> Method:
    checkpoint = open_checkpoint(model)
    config = checkpoint.config
    try:
        module = method_class(config.method)(config.labels, **config.options)
    except (TypeError, KeyError, RuntimeError) as error:
        raise CheckpointError(f"{checkpoint.folder / CONFIG} describes no network: {error}") from error
    module.alignment, module.frozen = config.spec.alignment, config.backbone
    if module.spec != config.spec:
        raise CheckpointError(f"{checkpoint.folder / CONFIG} has a spec that is not its network's.")
    tensors = checkpoint.tensors({name: tuple(t.shape) for name, t in module.state_dict().items()})
    module.load_state_dict({name: torch.from_numpy(t) for name, t in tensors.items()})
    return module.eval()


def relabelled(model: str | Path, labels: Sequence[str], **options: Any) -> Method:
    """A checkpoint's network with these labels, ready to be trained further."""
    parent = load(model)
    module = type(parent)(labels, **parent.options | options)
    module.alignment, module.frozen = parent.alignment, parent.frozen
    module.inherit(parent)
    return module


def save(module: Method, folder: Path, name: str, training: dict[str, Any] | None = None) -> None:
    """Whatever checkpoint the folder holds is replaced whole or not at all."""
    if not isinstance(module, Method):
        raise InputError(f"module must be a network such as load_model gives, not {type(module).__name__}.")
    module = copy.deepcopy(module).eval()
    module.to("cpu", memory_format=torch.contiguous_format)  # type: ignore[call-overload]
    tensors = {k: (t.half() if t.is_floating_point() else t).contiguous() for k, t in _own_tensors(module).items()}
    if broken := [key for key, t in tensors.items() if not t.isfinite().all()]:
        raise CheckpointError(f"These weights are not finite in fp16: {', '.join(broken[:4])}.")
    with FlopCounterMode(display=False) as counter:
        module(_examples(module, 1))
    config = Config(
        name=name,
        method=next(key for key, name in METHODS.items() if name == type(module).__name__),
        spec=module.spec,
        options=module.options,
        card=module.card,
        parameters=sum(parameter.numel() for parameter in module.parameters()),
        macs=counter.get_total_flops() // 2,
        backbone=module.frozen,
        training=training or {},
    )
    files = {GRAPH: to_graph(module), WEIGHTS: serialise(tensors), CONFIG: config.to_json().encode()}
    with writing_folder(folder) as new:
        for file, content in files.items():
            write_bytes(new / file, content)


def _own_tensors(module: Method) -> dict[str, Tensor]:
    """All but those that its backbone's file holds."""
    tensors = dict(module.state_dict())
    for name, theirs in read_tensors(module.frozen.fetch(), set(tensors)) if module.frozen else ():
        if torch.equal(tensors[name], torch.from_numpy(theirs)):
            del tensors[name]
    return tensors


def _examples(module: Method, count: int) -> Tensor:
    return torch.rand(count, module.channels, module.size, module.size)


class _EveryOutput(nn.Module):
    """Every face's probabilities, then the first face's pictures and readings."""

    def __init__(self, module: Method) -> None:
        super().__init__()
        self.module = module

    def forward(self, crops: Tensor) -> tuple[Tensor, ...]:
        readings = [torch.stack(list(group.values())) for group in self.module.readings(crops[:1]).values()]
        return self.module(crops).softmax(1), *self.module.pictures(crops[:1]).values(), *readings


class _WeightsAsInputs(nn.Module):
    def __init__(self, module: Method) -> None:
        super().__init__()
        whole = _EveryOutput(module)
        self.call = lambda weights, crops: functional_call(whole, {f"module.{k}": t for k, t in weights.items()}, crops)

    def forward(self, crops: Tensor, weights: dict[str, Tensor]) -> tuple[Tensor, ...]:
        return self.call(weights, crops)


def to_onnx(module: nn.Module, **options: Any) -> "ModelProto":
    """`torch.onnx.export` in evaluation mode, without its chatter."""
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"), torch.no_grad():  # the exporter's own deprecations
        program = torch.onnx.export(module.eval(), verbose=False, **options)
    assert program is not None
    # Notes on each node hold stack traces, and with them the trainer's paths.
    graph = (model := program.model_proto).graph
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.initializer):
        part.ClearField("metadata_props")
    graph.ClearField("value_info")
    return model


def to_graph(module: Method) -> bytes:
    """The module in ONNX without its weights, so that they are stored once for both runtimes."""
    weights, crops = dict(module.state_dict()), _examples(module, 3)
    with torch.no_grad():
        pictures = list(module.pictures(crops[:1]))
        readings = {group: list(values) for group, values in module.readings(crops[:1]).items()}
    model = to_onnx(
        _WeightsAsInputs(module),
        kwargs={"crops": crops, "weights": weights},
        input_names=[INPUT, *weights],
        output_names=[OUTPUT, *(f"{SHOWN}_{k}" for k in range(len(pictures) + len(readings)))],
        dynamic_shapes={"crops": {0: "faces"}, "weights": dict.fromkeys(weights)},
        opset_version=18,
    )
    model.metadata_props.add(key=SHOWN, value=json.dumps({"pictures": pictures, "readings": readings}))
    return model.SerializeToString()
