"""YuNet as an ONNX graph, from the weights built into its authors' `yuface` package.

They are the Hub file's weights to three digits. They are read from its library because its public `detect` takes
five times as long as ONNX Runtime does, and rounds every box and landmark down to whole pixels.
"""

import ctypes
import importlib.util
from pathlib import Path

import numpy as np

from fer_models.checkpoints.graphs import TYPES, Message, Model, add_node

STRIDES = (8, 16, 32)
HEADS = {"cls": 1, "bbox": 4, "obj": 1, "kps": 10}  # in the library's order, with their channels


class _Layer(ctypes.Structure):
    """A row of the library's table of convolutions. Its version is pinned, so this layout holds."""

    _fields_ = (
        ("channels", ctypes.c_int),
        ("filters", ctypes.c_int),
        ("depthwise", ctypes.c_bool),
        ("pointwise", ctypes.c_bool),
        ("relu", ctypes.c_bool),
        ("weights", ctypes.POINTER(ctypes.c_float)),
        ("biases", ctypes.POINTER(ctypes.c_float)),
    )

    def kernel(self) -> np.ndarray:
        """In ONNX's order."""
        if self.depthwise:
            return np.ctypeslib.as_array(self.weights, (3, 3, 1, self.filters)).transpose(3, 2, 0, 1)
        return np.ctypeslib.as_array(self.weights, (self.filters, self.channels, 1, 1))


def library() -> Path | None:
    spec = importlib.util.find_spec("yuface")
    path = Path(spec.origin).with_name("libfacedetection.so") if spec and spec.origin else None
    return path if path and path.exists() else None


def yunet(path: Path) -> Message:
    """With the same input and outputs as the Hub's file."""
    layers = (_Layer * 53).in_dll(ctypes.CDLL(str(path)), "param_pConvInfo")
    model = Model(ir_version=7, opset_import=[{"version": 11}])
    graph, graph.name = model.graph, "yunet"
    sides = [{"dim_value": side} for side in (1, 3, 640, 640)]
    graph.input.add(name="input", type={"tensor_type": {"elem_type": TYPES["float32"], "shape": {"dim": sides}}})

    def convolve(x: str, first: int, count: int) -> str:
        for index, layer in enumerate(layers[first : first + count], start=first):
            kernel, stride = layer.kernel(), 1
            if index == 0:  # stored as a pointwise layer over unrolled 3×3 patches
                kernel, stride = kernel[:, :27].reshape(-1, 3, 3, 3).transpose(0, 3, 1, 2), 2
            inputs, size = (x, kernel, np.ctypeslib.as_array(layer.biases, (layer.filters,))), kernel.shape[2]
            shape = {"kernel_shape": [size] * 2, "pads": [size // 2] * 4, "strides": [stride] * 2}
            x = add_node(graph, "Conv", inputs, "", "", group=layer.filters if layer.depthwise else 1, **shape)
            x = add_node(graph, "Relu", [x]) if layer.relu else x
        return x

    x, stages = convolve("input", 0, 3), []
    for first, count in ((3, 8), (11, 4), (15, 4), (19, 4)):
        x = convolve(add_node(graph, "MaxPool", [x], kernel_shape=[2, 2], strides=[2, 2]), first, count)
        stages.append(x)

    above = ""
    for level in (2, 1, 0):  # the neck, from the coarsest level down
        x = stages[level + 1]
        if above:
            inputs = above, np.zeros(0, np.float32), np.array([1, 1, 2, 2], np.float32)
            how = {"mode": b"nearest", "nearest_mode": b"floor", "coordinate_transformation_mode": b"asymmetric"}
            doubled = add_node(graph, "Resize", inputs, "", "", **how)
            x = add_node(graph, "Add", [x, doubled])
        above = convolve(x, 23 + 2 * level, 2)
        for position, (head, channels) in enumerate(HEADS.items()):
            x = add_node(graph, "Transpose", [convolve(above, 29 + 6 * position + 2 * level, 2)], perm=[0, 2, 3, 1])
            x = add_node(graph, "Reshape", [x, np.array([1, -1, channels], np.int64)])
            name = add_node(graph, "Sigmoid" if channels == 1 else "Identity", [x], f"{head}_{STRIDES[level]}")
            graph.output.add(name=name, type={"tensor_type": {"elem_type": TYPES["float32"]}})
    return model
