"""Running a network's widest 1×1 convolutions in 8-bit integers.

On the last few pixels of a MobileNet, time goes into fetching weights, and these are a quarter of the size.
Each pixel is scaled on its own, so a face's result does not depend on the others in its batch.
ONNX Runtime's quantisers can't do this: they skip convolutions, need sample faces, or scale a whole batch at once.
A transformer's layers are left as they are: with its many tokens to a weight, this kernel is slower than floats.
"""

import numpy as np

from fer_models.checkpoints.graphs import Message, add_node, attribute

FEWEST_WEIGHTS = 100_000  # smaller layers gain less than changing their layout costs
BLOCK = 64  # inputs that share one scale


def use_int8(model: Message, tensors: dict[str, np.ndarray]) -> None:
    """Rewrite the graph in place. `tensors` are its weights, which are still named inputs; new ones are added."""
    graph, nodes = model.graph, list(model.graph.node)
    readers = [name for node in nodes for name in node.input]
    norms = {node.input[0]: node for node in nodes if node.op_type == "BatchNormalization"}
    graph.ClearField("node")
    folded = set()
    for node in nodes:
        if not _is_wide_and_pointwise(node, tensors):
            graph.node.extend([] if node.output[0] in folded else [node])
            continue
        weights, output = tensors[node.input[1]][:, :, 0, 0], node.output[0]
        bias = tensors[node.input[2]] if len(node.input) > 2 else np.zeros(len(weights), np.float32)
        if (norm := norms.get(output)) and readers.count(output) == 1:
            gain, shift, mean, variance = (tensors[name] for name in norm.input[1:])
            gain = gain / np.sqrt(variance + attribute(norm, "epsilon", 1e-5))
            weights, bias, output = weights * gain[:, None], (bias - mean) * gain + shift, norm.output[0]
            folded.add(output)

        filters, channels = weights.shape
        blocks = np.pad(weights, ((0, 0), (0, -channels % BLOCK))).reshape(filters, -1, BLOCK)
        scales = np.abs(blocks).max(2) / 127 + 1e-20
        names = [f"{output}.{part}" for part in ("levels", "scales", "bias")]
        tensors.update(zip(names, ((blocks / scales[..., None] + 128.5).astype(np.uint8), scales, bias), strict=True))
        form = {"K": channels, "N": filters, "bits": 8, "block_size": BLOCK, "accuracy_level": 4}
        x = add_node(graph, "Transpose", node.input[:1], perm=[0, 2, 3, 1])
        x = add_node(graph, "MatMulNBits", [x, *names[:2], "", "", names[2]], "", "com.microsoft", **form)
        add_node(graph, "Transpose", [x], output, perm=[0, 3, 1, 2])
    model.opset_import.add(domain="com.microsoft", version=1)


def _is_wide_and_pointwise(node: Message, tensors: dict[str, np.ndarray]) -> bool:
    if node.op_type != "Conv" or not all(name in tensors for name in node.input[1:]):
        return False
    kernel, given = tensors[node.input[1]], {a.name: set(a.ints or [a.i]) for a in node.attribute}
    plain = all(given.get(name, {value}) == {value} for name, value in {"group": 1, "strides": 1, "pads": 0}.items())
    return plain and kernel.shape[2:] == (1, 1) and kernel.size >= FEWEST_WEIGHTS
