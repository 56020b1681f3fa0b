"""3x3 convolutions by Winograd's F(4x4, 3x3), with a quarter of the products (Lavin and Gray, CVPR 2016).

torch has no such kernel for a CPU, where wide convolutions are bound by arithmetic. Each 6x6 patch of the input becomes
36 points, each point has a matrix product of its own, and the 36 products become a 4x4 tile of the output.
Small maps take F(2x2, 3x3), whose kernels have 16 points.
"""

import math
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.autograd.function import once_differentiable

from methods.parts.mixing import Mixing, from_rows, to_rows

BAND_TILES = 320
"""About how many tiles are worked on at once, so that their points stay in the cache."""
ROOTS = {2: (0, 1, -1), 4: (0, 2 / 3, -2 / 3, 3 / 2, -3 / 2)}
"""By a tile's side. Those of 4 round less than the usual 1 and 2, with as many zeros in the transforms."""


class _Transforms(NamedTuple):
    """Of flattened squares."""

    patch: Tensor
    kernel: Tensor
    tile: Tensor


@cache
def _transforms(tile: int) -> _Transforms:
    roots = torch.tensor(ROOTS[tile], dtype=torch.float64)

    def values(terms: int) -> Tensor:
        """Of a polynomial at the roots and at infinity."""
        return torch.cat([torch.vander(roots, terms, increasing=True), roots.new_ones(terms).diag()[-1:]])

    patch = values(tile + 2).inverse().T
    lines = (patch * (patch.abs() > 1e-9), values(3), values(tile).T)
    return _Transforms(*(torch.kron(line, line).float() for line in lines))


def count_tiles(height: int, width: int, tile: int) -> int:
    return -(-height // tile) * -(-width // tile)


@lru_cache(64)
def _to_points(images: int, height: int, width: int, tile: int, above: int, below: int) -> Mixing:
    """From pixels, with a row more `above` and `below` or not, to points, tile after tile."""
    rows, side, transform = above + height + below, tile + 2, _transforms(tile).patch
    pixels = torch.arange(images * rows * width, dtype=torch.int32).view(images, rows, width)
    margins = (1, 1 + -width % tile, 1 - above, 1 - below + -height % tile)
    # Padding is the nearest pixel with a weight of zero.
    patches, inside = (
        F.pad(each, margins, mode).unfold(1, side, tile).unfold(2, side, tile).reshape(-1, side * side)
        for each, mode in ((pixels, "replicate"), (torch.ones(pixels.shape), "constant"))
    )
    point, pixel = transform.nonzero().T
    pixel, weights = pixel.expand(len(patches), -1), transform[point, pixel]
    counts = point.bincount().repeat(len(patches))
    return Mixing(counts, patches.gather(1, pixel), inside.gather(1, pixel) * weights, pixels.numel())


@lru_cache(64)
def _from_points(to_points: Mixing, points: int) -> Mixing:
    """The transpose, for rows that come point after point."""
    back = to_points.transposed
    sources = back.sources % points * (back.inputs // points) + back.sources // points
    return Mixing(back.starts.diff(), sources, back.weights, back.inputs)


@lru_cache(64)
def _to_pixels(images: int, height: int, width: int, tile: int) -> Mixing:
    """From products, point after point, to pixels."""
    tiles, transform = images * count_tiles(height, width, tile), _transforms(tile).tile
    y, x = torch.arange(height)[:, None], torch.arange(width)
    owner = torch.arange(tiles).view(images, -(-height // tile), -1)[:, y // tile, x // tile].flatten()
    weights = transform[(y % tile * tile + x % tile).flatten().repeat(images)]
    pixel, point = weights.nonzero().T
    return Mixing(pixel.bincount(), point * tiles + owner[pixel], weights[pixel, point], tiles * transform.shape[1])


class _Band(NamedTuple):
    """Some whole images, or some rows of one."""

    reads: slice
    writes: slice
    to_points: Mixing
    to_pixels: Mixing


def _bands(batch: int, height: int, width: int, points: int) -> Iterator[_Band]:
    tile = math.isqrt(points) - 2
    tiles = count_tiles(height, width, tile)
    images = min(batch, max(1, BAND_TILES // tiles))
    rows = tile * -(-height // (tile * max(1, round(tiles / BAND_TILES))))
    for first in range(0, batch, images):
        for top in range(0, height, rows):
            shape = (min(images, batch - first), min(rows, height - top), width, tile)
            above, below = int(top > 0), int(top + rows < height)
            start = (first * height + top) * width
            end = start + shape[0] * shape[1] * width
            reads = slice(start - above * width, end + below * width)
            yield _Band(reads, slice(start, end), _to_points(*shape, above, below), _to_pixels(*shape))


def _each_kernel(transform: Tensor, kernels: Tensor) -> Tensor:
    return transform.expand(len(kernels), -1, -1).bmm(kernels)


def kernel_points(weight: Tensor, tile: int) -> Tensor:
    """(points, outputs, inputs)."""
    return _each_kernel(_transforms(tile).kernel, weight.permute(0, 2, 3, 1).flatten(1, 2)).transpose(0, 1)


def apply_points(x: Tensor, kernels: Tensor, bias: Tensor | None, kept: list[Tensor] | None = None) -> Tensor:
    """The convolution by `kernel_points`, without gradients. `kept` gains each band's (points, tiles, inputs)."""
    batch, inputs, height, width = x.shape
    pixels, bands = to_rows(x), list(_bands(batch, height, width, len(kernels)))
    whole = x.new_empty(len(pixels), kernels.shape[1]) if len(bands) > 1 else None
    for band in bands:
        points = band.to_points(pixels[band.reads]).view(-1, len(kernels), inputs).transpose(0, 1)
        if kept is not None:
            kept.append(points)
        rows = band.to_pixels(points.bmm(kernels.mT).flatten(0, 1))
        if bias is not None:
            torch.add(rows, bias.detach(), out=rows if whole is None else whole[band.writes])
        elif whole is not None:
            whole[band.writes] = rows
    return from_rows(rows if whole is None else whole, batch, height, width)


class _Learning(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None, tile: int) -> Tensor:
        kernels, kept, ctx.tile = kernel_points(weight, tile), list[Tensor](), tile
        y = apply_points(x, kernels, bias, kept if ctx.needs_input_grad[1] else None)
        ctx.save_for_backward(kernels, *kept)
        return y.detach()  # Not a view, so that it may be changed in place.

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, outer: Tensor) -> tuple[Tensor | None, ...]:
        kernels, *kept = ctx.saved_tensors
        (batch, _, height, width), (points, outputs, inputs) = outer.shape, kernels.shape
        rows, (for_x, for_weight, for_bias, _) = to_rows(outer), ctx.needs_input_grad
        bands = list(_bands(batch, height, width, points))
        of_x = of_weight = of_kernels = None
        pixels = rows.new_zeros(len(rows), inputs) if for_x and len(bands) > 1 else None
        for index, band in enumerate(bands):
            products = band.to_pixels.transposed(rows[band.writes]).view(points, -1, outputs)
            if for_x:
                part = _from_points(band.to_points, points)(products.bmm(kernels).flatten(0, 1))
                if pixels is not None:
                    pixels[band.reads].add_(part)
            if for_weight:
                factors = products.mT, kept[index]
                of_kernels = torch.bmm(*factors) if of_kernels is None else of_kernels.baddbmm_(*factors)
        if for_x:
            of_x = from_rows(part if pixels is None else pixels, batch, height, width)
        if of_kernels is not None:
            taps = _each_kernel(_transforms(ctx.tile).kernel.T, of_kernels.transpose(0, 1))
            of_weight = from_rows(taps, outputs, 3, 3)
        return of_x, of_weight, rows.sum(0) if for_bias else None, None


def winograd(x: Tensor, weight: Tensor, bias: Tensor | None, tile: int) -> Tensor:
    """`F.conv2d(x, weight, bias, padding=1)` in float32, channels-last, with gradients."""
    return _Learning.apply(x, weight, bias, tile)
