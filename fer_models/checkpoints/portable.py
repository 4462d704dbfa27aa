"""Saying the same in other operators where OpenCV misreads an exported graph."""

import numpy as np

from fer_models.checkpoints.graphs import TYPES, Message, add_node, add_tensor, attribute, keep_outputs

_RESHAPING = ("Conv", "AveragePool", "MaxPool", "Pad", "Resize", "Slice")


def spell_out(graph: Message, size: int) -> None:
    """Rewrite in place a graph that takes crops of this size."""
    nodes, crop_sized = list(graph.node), True
    convolved = {node.input[0] for node in nodes if node.op_type == "Conv"}
    makers = {name: node for node in nodes for name in node.output}
    integers = (tensor for tensor in graph.initializer if tensor.data_type == TYPES["int64"])
    whole = {tensor.name: np.frombuffer(tensor.raw_data, np.int64).tolist() for tensor in integers}
    graph.ClearField("node")
    for node in nodes:
        if node.op_type == "HardSigmoid":  # OpenCV takes any product with one for HardSwish, and so loses a gate
            x = add_node(graph, "Mul", [node.input[0], np.array([attribute(node, "alpha", 0.2)], np.float32)])
            x = add_node(graph, "Add", [x, np.array([attribute(node, "beta", 0.5)], np.float32)])
            add_node(graph, "Clip", [x, np.array(0, np.float32), np.array(1, np.float32)], node.output[0])
        elif node.op_type == "ReduceMean" and node.output[0] in convolved and _is_over_the_picture(node, whole):
            add_node(graph, "GlobalAveragePool", node.input[:1], node.output[0])
        else:
            if node.op_type == "Resize" and crop_sized and (sizes := makers.get(node.input[-1])):
                sides = whole.get(sizes.input[-1], [])  # OpenCV 4 can't follow sizes that depend on the batch
                if len(sides) == 2 and not any(side % size for side in sides):
                    scales = add_tensor(
                        graph, f"{node.output[0]}.scales", np.array([size, size, *sides], np.float32) / size
                    )
                    node.input[1:] = ["", scales]
            graph.node.append(node)
        crop_sized &= node.op_type not in _RESHAPING
    keep_outputs(graph, slice(1))


def _is_over_the_picture(mean: Message, whole: dict[str, list[int]]) -> bool:
    return sorted(whole.get(mean.input[-1], [])) in ([-2, -1], [2, 3]) and attribute(mean, "keepdims", 1) == 1
