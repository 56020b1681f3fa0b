"""A convolution over resized and concatenated maps, at the cost of one over the maps as they are.

Convolution and bilinear resizing are both linear. So each tap of the kernel can mix the channels of the small map, and
a resizing that includes the tap's offset can follow. The result is the same up to rounding, zero padding included.
"""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from harness.nn import declare_macs
from methods.parts.convolution import convolve
from methods.parts.layers import ConvBN, resize


def _shifted_resizing(source: int, target: int, taps: int, device: torch.device) -> Tensor:
    """(target, source x taps): how much each source position adds to each output, through each tap along one axis."""
    weights = F.interpolate(torch.eye(source, device=device)[None], target, mode="linear")[0]
    return F.pad(weights, (taps // 2, taps // 2)).unfold(1, taps, 1).transpose(0, 1).flatten(1)


def _convolve_then_resize(x: Tensor, weight: Tensor, size: Sequence[int]) -> Tensor:
    batch, _, rows, columns = x.shape
    outputs, _, taps, _ = weight.shape
    height, width = size
    declare_macs(batch * (height * width - rows * columns) * weight.numel())
    if taps == 1:
        return resize(F.conv2d(x, weight), size)

    per_tap = F.linear(x.permute(0, 2, 3, 1), weight.permute(3, 2, 0, 1).flatten(0, 2))  # (B, h, w, kx x ky x C)
    across = _shifted_resizing(columns, width, taps, x.device).to(per_tap.dtype).expand(batch * rows, -1, -1)
    down = _shifted_resizing(rows, height, taps, x.device).to(per_tap.dtype).expand(batch, -1, -1)
    widened = across.bmm(per_tap.reshape(batch * rows, columns * taps, taps * outputs))
    stacked = widened.unflatten(2, (taps, outputs)).transpose(1, 2).reshape(batch, rows * taps, width * outputs)
    return down.bmm(stacked).unflatten(2, (width, outputs)).permute(0, 3, 1, 2)


def convolve_resized(maps: Sequence[Tensor], weights: Sequence[Tensor], size: Sequence[int]) -> Tensor:
    """The sum of each (B, C, h, w) map, resized to `size` and then convolved with its weights, padded to keep it."""
    total, *others = (
        convolve(x, weight) if tuple(x.shape[-2:]) == tuple(size) else _convolve_then_resize(x, weight, size)
        for x, weight in zip(maps, weights, strict=True)
    )
    for other in others:
        total.add_(other)
    return total


def fuse(layer: ConvBN, maps: Sequence[Tensor], size: Sequence[int]) -> Tensor:
    """What a bias-free `layer` gives for the concatenation of the maps, each resized to `size`."""
    return layer.finish(convolve_resized(maps, layer.conv.weight.split([x.shape[1] for x in maps], 1), size))
