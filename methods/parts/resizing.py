"""Bilinear resizing. On a CPU, wide channels-last maps go through a `Mixing`, which is faster, above all backward."""

from collections.abc import Sequence
from functools import lru_cache, partial, reduce
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from methods.parts.derived import needs_gradient, plain_cpu
from methods.parts.mixing import Mixing, from_rows, to_rows

LEAST_CHANNELS = 64
MOST_PIXELS = 2**20
"""Of a result, which bounds the memory that a kept `Mixing` takes."""


def _neighbours(source: int, target: int, align_corners: bool) -> tuple[Tensor, Tensor]:
    """(target, 2) positions along one axis, and their weights."""
    places = torch.arange(target, dtype=torch.float64)
    places = places * (source - 1) / max(target - 1, 1) if align_corners else (places + 0.5) * source / target - 0.5
    places = places.clamp(0, source - 1)
    return torch.stack([places.floor(), places.ceil()], 1).int(), torch.stack([1 - places.frac(), places.frac()], 1)


@lru_cache(32)
def _summed_resizing(batch: int, sizes: tuple[torch.Size, ...], size: tuple[int, int], align_corners: bool) -> Mixing:
    """From the rows of maps of these sizes, one map after another."""
    sources, weights, first = [], [], 0
    for height, width in sizes:
        y, down = _neighbours(height, size[0], align_corners)
        x, across = _neighbours(width, size[1], align_corners)
        images = first + height * width * torch.arange(batch, dtype=torch.int32)
        sources.append((images[:, None] + (width * y[:, None, :, None] + x[:, None]).flatten()).view(-1, 4))
        weights.append((down[:, None, :, None] * across[:, None]).float().view(-1, 4).repeat(batch, 1))
        first += batch * height * width
    return Mixing(torch.full([len(sources[0])], 4 * len(sizes)), torch.cat(sources, 1), torch.cat(weights, 1), first)


class _Resizing(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor, mixing: Mixing, shape: tuple[int, int, int]) -> Tensor:
        ctx.mixing = mixing
        return from_rows(mixing(rows), *shape).detach()  # Not a view, so that it may be changed in place.

    @staticmethod
    def backward(ctx: Any, outer: Tensor) -> tuple[Tensor, None, None]:
        return ctx.mixing.transposed(to_rows(outer)), None, None


def _mix(maps: Sequence[Tensor], size: tuple[int, int], align_corners: bool) -> Tensor:
    batch = len(maps[0])
    mixing = _summed_resizing(batch, tuple(x.shape[2:] for x in maps), size, align_corners)
    rows = to_rows(maps[0]) if len(maps) == 1 else torch.cat([to_rows(x) for x in maps])
    return _Resizing.apply(rows, mixing, (batch, *size))


def sum_resized(maps: Sequence[Tensor], size: Sequence[int], align_corners: bool = False) -> Tensor:
    """A new map: the sum of these, each resized to (height, width)."""
    x, (height, width) = maps[0], size
    interpolate = partial(F.interpolate, mode="bilinear", align_corners=align_corners)
    fast = plain_cpu(x)
    if fast and x.shape[1] >= LEAST_CHANNELS and x.stride(1) == 1 and len(x) * height * width < MOST_PIXELS:
        return _mix(maps, (height, width), align_corners)
    planes = fast and len(maps) == 1 and x.is_contiguous() and needs_gradient(x)
    if planes and width >= LEAST_CHANNELS and height >= 4 * x.shape[2]:
        # Logits on their way to a loss. Widened while they are low, their columns can take the place of channels.
        columns = interpolate(x, (x.shape[2], width)).flatten(0, 1).mT[..., None]
        return _mix([columns], (height, 1), align_corners).squeeze(3).mT.unflatten(0, x.shape[:2])
    return reduce(Tensor.add_, (interpolate(each, (height, width)) for each in maps))
