"""Frozen linear layers in 8-bit integers, forwards and backwards, for CPUs without bfloat16.

Each row is scaled on its own, after the few very large channels of a transformer have been traded against the
weights that they meet (SmoothQuant; Xiao et al., 2023).
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import onnxruntime
import torch
from onnx import TensorProto, helper, numpy_helper
from torch import Tensor
from torch.overrides import TorchFunctionMode

FEWEST_WEIGHTS = 100_000
LEVELS = 63  # for weights: with more, sums of two products overflow AVX2's 16 bits


class _Product:
    """`rows @ matrix`, for rows like `sample`."""

    def __init__(self, matrix: Tensor, sample: Tensor) -> None:
        typical = sample.square().mean(0).sqrt()
        typical = typical.clamp(min=0.1 * typical.median() + 1e-30)
        self.evening = (matrix.square().mean(1).sqrt() / typical).sqrt().clamp(min=1e-12)
        matrix = matrix / self.evening[:, None]
        scales = matrix.abs().amax(0) / LEVELS + 1e-30
        constants = {"levels": (matrix / scales).round().char().numpy(), "scales": scales.numpy()}
        graph = helper.make_graph(
            [helper.make_node("DynamicQuantizeMatMul", ["rows", *constants], ["product"], domain="com.microsoft")],
            "product",
            [helper.make_tensor_value_info("rows", TensorProto.FLOAT, None)],
            [helper.make_tensor_value_info("product", TensorProto.FLOAT, None)],
            [numpy_helper.from_array(np.ascontiguousarray(values), name) for name, values in constants.items()],
        )
        opsets = [helper.make_opsetid("", 18), helper.make_opsetid("com.microsoft", 1)]
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.enable_cpu_mem_arena = torch.get_num_threads(), False
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        model = helper.make_model(graph, opset_imports=opsets, ir_version=9)
        self.session = onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])

    def __call__(self, rows: Tensor) -> Tensor:
        rows = rows * self.evening
        scales = torch.maximum(rows.amax(1, keepdim=True), -rows.amin(1, keepdim=True)).clamp(min=1e-30)
        return torch.from_numpy(self.session.run(None, {"rows": rows.div_(scales).numpy()})[0]).mul_(scales)


class _Layer:
    def __init__(self, weight: Tensor, sample: Tensor) -> None:
        self.weight, self.forwards = weight, _Product(weight.T, sample)
        self.backwards: _Product | None = None


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor, layer: _Layer, bias: Tensor) -> Tensor:
        ctx.layer = layer
        return layer.forwards(rows).add_(bias)

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor, None, None]:
        layer = ctx.layer
        layer.backwards = layer.backwards or _Product(layer.weight, grads[0])
        return layer.backwards(grads[0]), None, None


class Int8Frozen(TorchFunctionMode):
    """While active, large `nn.Linear` layers that are not being trained run in 8 bits."""

    def __init__(self) -> None:
        super().__init__()
        self._layers: dict[Tensor, _Layer] = {}

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: tuple[Any, ...] = (), kwargs: Any = None
    ) -> Any:
        if func is torch.nn.functional.linear and len(args) == 3:
            rows, weight, bias = args
            if rows.ndim == 2 and weight.numel() >= FEWEST_WEIGHTS and bias is not None and not weight.requires_grad:
                if weight not in self._layers:
                    self._layers[weight] = _Layer(weight, rows.detach())
                return _Linear.apply(rows, self._layers[weight], bias)
        return func(*args, **(kwargs or {}))
