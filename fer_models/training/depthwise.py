"""Faster gradients for depthwise convolutions on a CPU.

In bfloat16, oneDNN has no tuned kernel for the input gradient of a strided depthwise convolution, or
for the weight gradient of one wider than 3. Those two take most of a MobileNet's training step.
In float32, only a kernel that is wider than its map is slow.
"""

import math
from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.grad import conv2d_weight
from torch.overrides import TorchFunctionMode


class _Depthwise(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, stride: int, padding: int) -> Tensor:
        ctx.save_for_backward(x, weight)
        ctx.geometry = stride, padding
        return F.conv2d(x, weight, None, stride, padding, 1, len(weight))

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor, Tensor, None, None]:
        (grad,), (x, weight), (stride, padding) = grads, ctx.saved_tensors, ctx.geometry
        channels, size = len(weight), weight.shape[-1]
        height, width = grad.shape[2] * stride, grad.shape[3] * stride

        # Spread the gradient out with zeros, and the input's gradient is a stride-1 convolution.
        spread = grad
        if stride > 1:
            shape = [side + 2 * padding - size + 1 for side in x.shape[2:]]
            spread = grad.new_zeros(len(x), *shape, channels).permute(0, 3, 1, 2)
            spread[:, :, ::stride, ::stride] = grad
        grad_x = F.conv2d(spread, weight.flip(2, 3), None, 1, size - 1 - padding, 1, channels)

        if size <= 3:
            return grad_x, conv2d_weight(x, weight.shape, grad, stride, padding, 1, channels), None, None
        padded = F.pad(x, (padding,) * 4)
        taps = [
            (padded[:, :, i : i + height : stride, j : j + width : stride] * grad).sum((0, 2, 3))
            for i in range(size)
            for j in range(size)
        ]
        return grad_x, torch.stack(taps, dim=1).view(weight.shape), None, None


class FastDepthwise(TorchFunctionMode):
    """While active, depthwise `nn.Conv2d` layers on maps of up to this side use the gradients above."""

    def __init__(self, largest: float = math.inf) -> None:
        super().__init__()
        self.largest = largest

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: tuple[Any, ...] = (), kwargs: Any = None
    ) -> Any:
        if func is torch.conv2d and len(args) == 7:
            x, weight, bias, stride, padding, dilation, groups = args
            depthwise = bias is None and dilation == (1, 1) and 1 < groups == len(weight) == x.shape[1]
            if depthwise and x.shape[-1] <= self.largest:
                return _Depthwise.apply(x, weight.to(x.dtype), stride[0], padding[0])
        return func(*args, **(kwargs or {}))
