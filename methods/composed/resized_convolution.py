"""A convolution over resized and concatenated maps, at the cost of one over the maps as they are.

Convolution and bilinear resizing are both linear. So each tap of the kernel can mix the channels of the small map, and
a resizing that includes the tap's offset can follow. The result is the same up to rounding, zero padding included.
"""

import math
from collections.abc import Sequence
from functools import reduce

import torch
import torch.nn.functional as F
from torch import Tensor

from harness.nn import declare_macs
from methods.parts.convolution import Geometry, Kernel, convolve, convolve_fixed, finish, fold, is_fixed, norm_tensors
from methods.parts.derived import needs_gradient, plain_cpu
from methods.parts.layers import ConvBN
from methods.parts.resizing import sum_resized


def _shifted_resizing(source: int, target: int, taps: int, device: torch.device) -> Tensor:
    """(target, source x taps): how much each source position adds to each output, through each tap along one axis."""
    weights = F.interpolate(torch.eye(source, device=device)[None], target, mode="linear")[0]
    return F.pad(weights, (taps // 2, taps // 2)).unfold(1, taps, 1).transpose(0, 1).flatten(1)


def _resize_taps(per_tap: Tensor, taps: int, size: Sequence[int]) -> Tensor:
    """From (B, kx x ky x C, h, w), what each tap makes of the small map, to (B, C, height, width)."""
    batch, channels, rows, columns = per_tap.shape
    outputs, (height, width) = channels // taps**2, size
    across = _shifted_resizing(columns, width, taps, per_tap.device).to(per_tap.dtype).expand(batch * rows, -1, -1)
    down = _shifted_resizing(rows, height, taps, per_tap.device).to(per_tap.dtype).expand(batch, -1, -1)
    widened = across.bmm(per_tap.permute(0, 2, 3, 1).reshape(batch * rows, columns * taps, taps * outputs))
    stacked = widened.unflatten(2, (taps, outputs)).transpose(1, 2).reshape(batch, rows * taps, width * outputs)
    declare_macs(0, spent=widened.numel() * columns * taps + stacked.numel() * height)
    return down.bmm(stacked).unflatten(2, (width, outputs)).permute(0, 3, 1, 2)


def _by_tap(weight: Tensor) -> Tensor:
    return weight.permute(3, 2, 0, 1).flatten(0, 2)[..., None, None]


def fuse(layer: ConvBN, maps: Sequence[Tensor], size: Sequence[int]) -> Tensor:
    """What a bias-free `layer` gives for the concatenation of the maps, each resized to `size`, which one has."""
    size, weight = tuple(size), layer.conv.weight
    taps, widths = weight.shape[-1], [x.shape[1] for x in maps]
    sources = [weight, *norm_tensors(layer.bn)]
    fixed = plain_cpu(maps[0]) and is_fixed(layer.bn) and not needs_gradient(*maps, *sources)
    shares = weight.split(widths, 1)

    def apply(index: int, x: Tensor, whole: bool) -> Tensor:
        """One map's share of the kernel, `whole` or by tap. Of a folded norm, one whole share has the shift."""
        share = shares[index]
        if not fixed:
            return convolve(x, share if whole else _by_tap(share))

        def kernel() -> Kernel:
            folded, shift = fold(share, None, layer.bn)
            return folded if whole else _by_tap(folded), shift if index == shifted else None

        shape, margin = (share.shape, taps // 2) if whole else ((*share.shape[:2], 1, 1), 0)
        name = (tuple(widths), index, whole, shifted)
        return convolve_fixed(x, name, sources, kernel, shape, Geometry((margin, margin)))

    full = [index for index, x in enumerate(maps) if x.shape[-2:] == size]
    small = [index for index in range(len(maps)) if index not in full]
    shifted = full[0]
    for index in small:
        declare_macs(
            maps[index].shape[0] * (math.prod(size) - math.prod(maps[index].shape[2:])) * shares[index].numel()
        )
    terms = [apply(index, maps[index], True) for index in full]
    if taps > 1:
        terms += [_resize_taps(apply(index, maps[index], False), taps, size) for index in small]
    elif small:
        terms.append(sum_resized([apply(index, maps[index], True) for index in small], size))
    total = reduce(Tensor.add_, terms)
    return finish(total, None, layer.activation) if fixed else layer.finish(total)
