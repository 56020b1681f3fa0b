"""Direct convolutions on a `plain_cpu`, forward and backward, each part by the kernel of torch's that suits it.

oneDNN's forward kernels are near the processor's peak for channels-last maps. Its backward ones are not, least of all
the dilated depthwise ones, so gradients are forward convolutions and matrix products where they can be.
"""

from collections.abc import Callable, Iterator
from itertools import product
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.autograd.function import once_differentiable

from methods.parts.mixing import from_rows, to_rows

Activation = Callable[[Tensor], Tensor]
WIDE_DILATION = 5
"""From here on, oneDNN has only a slow kernel for a depthwise convolution that is padded to keep the size."""
NARROW = 2**16
"""Weights of a 1x1 kernel, up to which oneDNN beats a matrix product by more than a transposition costs."""
MOST_UNFOLDED = 2**24
"""Values in the patches of an input, beyond which they are not laid out for a matrix product."""


class Geometry(NamedTuple):
    """In the order that oneDNN takes."""

    padding: Any = (0, 0)
    stride: Any = (1, 1)
    dilation: Any = (1, 1)
    groups: int = 1

    def keeps_size(self, weight: Tensor) -> bool:
        reach = [rate * (side - 1) for rate, side in zip(self.dilation, weight.shape[2:], strict=True)]
        return self.stride == (1, 1) and reach == [2 * margin for margin in self.padding]

    def is_depthwise(self, weight: Tensor) -> bool:
        return weight.shape[:2] == (self.groups, 1) and self.keeps_size(weight)

    def goes_by_taps(self, weight: Tensor) -> bool:
        return self.dilation[0] >= WIDE_DILATION and self.is_depthwise(weight)


class _Relu6(torch.autograd.Function):
    """torch's own keeps a copy of its input, though the output says as much."""

    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        ctx.mark_dirty(x.clamp_(0, 6))
        ctx.save_for_backward(x)
        return x

    @staticmethod
    def backward(ctx: Any, outer: Tensor) -> Tensor:
        return torch.ops.aten.hardtanh_backward(outer, *ctx.saved_tensors, 0, 6)


def relu6_(x: Tensor) -> Tensor:
    return _Relu6.apply(x) if x.requires_grad and not torch.compiler.is_compiling() else F.relu6(x, inplace=True)


FUSED: dict[Activation | None, tuple[str, list[float], str]] = {
    None: ("none", [], ""),
    F.relu_: ("relu", [], ""),
    relu6_: ("hardtanh", [0.0, 6.0], ""),
    F.gelu: ("gelu", [], "none"),
}
"""The activations that oneDNN applies as it writes."""


def _taps(x: Tensor, y: Tensor, weight: Tensor, geometry: Geometry) -> Iterator[tuple[int, int, Tensor, Tensor]]:
    """Each place in the kernel, with the parts of the input and of the output that it joins."""
    for place in product(*map(range, weight.shape[2:])):
        read, written = x, y
        for axis in (0, 1):
            shift = place[axis] * geometry.dilation[axis] - geometry.padding[axis]
            length = x.shape[2 + axis] - abs(shift)
            if length <= 0:
                break
            read = read.narrow(2 + axis, max(shift, 0), length)
            written = written.narrow(2 + axis, max(-shift, 0), length)
        else:
            yield place[0], place[1], read, written


def _forward(x: Tensor, weight: Tensor, bias: Tensor | None, geometry: Geometry) -> Tensor:
    if not geometry.goes_by_taps(weight):
        return torch.ops.mkldnn._convolution_pointwise(x, weight, bias, *geometry, *FUSED[None])
    y = torch.zeros_like(x) if bias is None else torch.empty_like(x).copy_(bias[:, None, None])
    for row, column, read, written in _taps(x, y, weight, geometry):
        written.addcmul_(read, weight[:, :, row, column, None].contiguous())
    return y


class Packed:
    """A fixed kernel in oneDNN's layout for the latest input. One packed for another shape can be far slower."""

    def __init__(self, weight: Tensor, bias: Tensor | None, geometry: Geometry) -> None:
        self.weight, self.bias = weight.detach().contiguous(), None if bias is None else bias.detach()
        self.geometry, self.by_taps = geometry, geometry.goes_by_taps(weight)
        self.latest: tuple[Any, Tensor] = (None, self.weight)

    def __call__(self, x: Tensor, activation: Activation | None) -> Tensor:
        x = x.contiguous(memory_format=torch.channels_last)
        if self.by_taps:
            y = _forward(x, self.weight, self.bias, self.geometry)
            return activation(y) if activation else y
        (made_for, packed), work = self.latest, (x.shape, torch.get_num_threads())
        if made_for != work:
            packed = torch.ops.mkldnn._reorder_convolution_weight(self.weight, *self.geometry, list(x.shape))
            self.latest = work, packed
        return torch.ops.mkldnn._convolution_pointwise(x, packed, self.bias, *self.geometry, *FUSED[activation])


def _torch_gradient(index: int, outer: Tensor, x: Tensor, weight: Tensor, geometry: Geometry) -> Tensor:
    padding, stride, dilation, groups = geometry
    wanted = [index == 0, index == 1, False]
    backward = torch.ops.aten.convolution_backward
    return backward(outer, x, weight, None, stride, padding, dilation, False, [0, 0], groups, wanted)[index]


def _input_gradient(outer: Tensor, x: Tensor, weight: Tensor, geometry: Geometry) -> Tensor:
    if geometry.is_depthwise(weight):
        return _forward(outer, weight.flip(2, 3), None, geometry)
    if geometry == Geometry() and weight.shape[2:] == (1, 1):
        if weight.numel() <= NARROW:
            return _forward(outer, weight.transpose(0, 1).contiguous(), None, geometry)
        return from_rows(to_rows(outer) @ weight.flatten(1), len(x), *x.shape[2:])
    return _torch_gradient(0, outer, x, weight, geometry)


def _weight_gradient(outer: Tensor, x: Tensor, weight: Tensor, geometry: Geometry) -> Tensor:
    (top, left), (down, across), dilation, groups = geometry
    height, width = weight.shape[2:]
    if dilation != (1, 1) and geometry.is_depthwise(weight):
        gradient = torch.zeros_like(weight)
        for row, column, read, written in _taps(x, outer, weight, geometry):
            gradient[:, 0, row, column] = (read * written).sum((0, 2, 3))
        return gradient
    unfolded = outer[:, 0].numel() * weight[0].numel()
    if groups > 1 or dilation != (1, 1) or unfolded > max(MOST_UNFOLDED, x.numel()):
        return _torch_gradient(1, outer, x, weight, geometry)
    padded = F.pad(x, (left, left, top, top)) if top or left else x
    patches = padded.unfold(2, height, down).unfold(3, width, across).permute(0, 2, 3, 4, 5, 1)
    gradient = to_rows(outer).T @ patches.reshape(-1, weight[0].numel())
    return gradient.view(len(weight), height, width, -1).permute(0, 3, 1, 2)


class _Learning(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None, geometry: Geometry) -> Tensor:
        x, ctx.geometry = x.contiguous(memory_format=torch.channels_last), geometry
        ctx.save_for_backward(x, weight)
        return _forward(x, weight, bias, geometry)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, outer: Tensor) -> tuple[Tensor | None, ...]:
        outer = outer.contiguous(memory_format=torch.channels_last)
        (x, weight), (for_x, for_weight, for_bias, _) = ctx.saved_tensors, ctx.needs_input_grad
        return (
            _input_gradient(outer, x, weight, ctx.geometry) if for_x else None,
            _weight_gradient(outer, x, weight, ctx.geometry) if for_weight else None,
            to_rows(outer).sum(0) if for_bias else None,
            None,
        )


def direct(x: Tensor, weight: Tensor, bias: Tensor | None, geometry: Geometry) -> Tensor:
    """`F.conv2d` in float32, channels-last, with gradients."""
    return _Learning.apply(x, weight, bias, geometry)
