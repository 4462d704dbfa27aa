"""The network that every model is timed against: ResNet-18 at 224 pixels, with random weights."""

from collections.abc import Callable
from functools import partial

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper

from fer_models.checkpoints.runtime import session

# The board's unit is this network's time in eager torch. That is this many times its time in ONNX Runtime.
IN_EAGER_TORCH = 1.4


def resnet18() -> Callable[[], object]:
    """One pass on one thread. Batch norm is left out, since ONNX Runtime folds it into the convolutions."""
    nodes: list[NodeProto] = []
    weights: list[TensorProto] = []
    random = np.random.default_rng(0)

    def node(kind: str, *inputs: str, **settings: object) -> str:
        nodes.append(helper.make_node(kind, inputs, [f"x{len(nodes)}"], **settings))  # type: ignore[arg-type]
        return nodes[-1].output[0]

    def weight(*shape: int) -> str:
        values = random.standard_normal(shape, np.float32) / np.float32(np.sqrt(np.prod(shape[1:])))
        weights.append(numpy_helper.from_array(values, f"w{len(weights)}"))
        return weights[-1].name

    def convolve(x: str, before: int, after: int, side: int, stride: int = 1) -> str:
        return node("Conv", x, weight(after, before, side, side), strides=[stride] * 2, pads=[side // 2] * 4)

    x, before = node("Relu", convolve("picture", 3, 64, 7, 2)), 64
    x = node("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for after in (64, 64, 128, 128, 256, 256, 512, 512):
        stride = after // before
        block = convolve(node("Relu", convolve(x, before, after, 3, stride)), after, after, 3)
        x, before = node("Relu", node("Add", block, x if stride == 1 else convolve(x, before, after, 1, 2))), after
    x = convolve(node("GlobalAveragePool", x), before, 1000, 1)

    picture = random.random((1, 3, 224, 224), np.float32)
    ends = (("picture", picture.shape), (x, None))
    first, last = (helper.make_tensor_value_info(name, TensorProto.FLOAT, shape) for name, shape in ends)
    graph = helper.make_graph(nodes, "resnet18", [first], [last], weights)
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    return partial(session(model.SerializeToString(), threads=1).run, None, {"picture": picture})
