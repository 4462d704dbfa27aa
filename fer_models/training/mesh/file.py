"""The mesh network as one ONNX file, and back."""

import json
from pathlib import Path
from typing import Any

import onnx
import torch
from google.protobuf.message import DecodeError
from onnx import TensorProto, helper, numpy_helper
from torch import Tensor, nn

from fer_models.errors import InputError
from fer_models.faces import points
from fer_models.training.mesh.network import MeshNetwork
from fer_models.training.modules import to_onnx

Stages = list[dict[str, Any]]


def export(network: MeshNetwork, stages: Stages) -> bytes:
    """Its weights are stored in 16 bits."""
    network.to("cpu", memory_format=torch.contiguous_format)  # type: ignore[call-overload]
    window = torch.rand(1, 1, points.WINDOW, points.WINDOW)
    model = to_onnx(network, args=(window,), input_names=["window"], opset_version=18)
    graph, nodes = model.graph, []
    for tensor in graph.initializer:
        if (values := numpy_helper.to_array(tensor)).dtype == "float32" and values.size > 1000:
            nodes.append(helper.make_node("Cast", [f"{tensor.name}.half"], [tensor.name], to=TensorProto.FLOAT))
            tensor.CopyFrom(numpy_helper.from_array(values.astype("float16"), nodes[-1].input[0]))
    nodes += graph.node
    graph.ClearField("node")
    graph.node.extend(nodes)
    model.metadata_props.add(key="training", value=json.dumps(stages))
    return model.SerializeToString()


@torch.no_grad()
def restore(file: Path, windows: Tensor) -> tuple[MeshNetwork, Stages]:
    """An exported network, ready to train on windows like these, and how it has been trained so far."""
    try:
        model = onnx.load_model_from_string(file.read_bytes())
        stored = {t.name.removesuffix(".half"): torch.tensor(numpy_helper.to_array(t)) for t in model.graph.initializer}
        network = MeshNetwork(stored["mean"])
        layers = [layer for layer in network.modules() if isinstance(layer, nn.Conv2d | nn.Linear)]
        norms = [norm for norm in network.modules() if isinstance(norm, nn.BatchNorm1d | nn.BatchNorm2d)]
        nodes = [node for node in model.graph.node if node.op_type in ("Conv", "Gemm")]
        for number, (layer, node) in enumerate(zip(layers, nodes, strict=True)):
            layer.weight.copy_(stored[node.input[1]])
            (norms[number].bias if layer.bias is None else layer.bias).copy_(stored[node.input[2]])
        stages = json.loads({entry.key: entry.value for entry in model.metadata_props}["training"])
    except (OSError, DecodeError, KeyError, IndexError, ValueError, RuntimeError) as error:
        raise InputError(f"{file} is not a file that `fer-zoo train mesh` wrote: {error}") from error
    hooks = [norm.register_forward_pre_hook(_undo_itself) for norm in norms]
    network.to(windows.device).eval()(windows)
    for hook in hooks:
        hook.remove()
    return network, stages


def _undo_itself(norm: Any, inputs: tuple[Tensor, ...]) -> None:
    """Export folded each batch norm into the layer before it, so this one must give back what it takes away."""
    variance, mean = torch.var_mean(inputs[0].transpose(0, 1).flatten(1), dim=1)
    norm.running_mean, norm.running_var = mean, variance
    norm.weight.copy_((variance + norm.eps).sqrt())
    norm.bias += mean
