"""3x3 convolutions by Winograd's F(4x4, 3x3), with a quarter of the products (Lavin and Gray, CVPR 2016).

torch has no such kernel for a CPU, where wide convolutions are bound by arithmetic. Each 6x6 patch of the input becomes
36 points, each point has a matrix product of its own, and the 36 products become a 4x4 tile of the output.
"""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from methods.parts.mixing import Mixing, from_rows, to_rows

TILE, PATCH, POINTS = 4, 6, 36
BAND_TILES = 320
"""About how many tiles are worked on at once, so that their points stay in the cache."""


def _transforms() -> list[Tensor]:
    """Of a flattened patch, kernel and tile. These roots round less than the usual 1 and 2, with as many zeros."""
    roots = torch.tensor([0, 2 / 3, -2 / 3, 3 / 2, -3 / 2], dtype=torch.float64, device="cpu")

    def values(terms: int) -> Tensor:
        """Of a polynomial at the roots and at infinity."""
        return torch.cat([torch.vander(roots, terms, increasing=True), roots.new_ones(terms).diag()[-1:]])

    patch = values(PATCH).inverse().T
    return [torch.kron(line, line).float() for line in (patch * (patch.abs() > 1e-9), values(3), values(TILE).T)]


_PATCH, _KERNEL, _TILE = _transforms()


def count_tiles(height: int, width: int) -> int:
    return -(-height // TILE) * -(-width // TILE)


@lru_cache(64)
def _to_points(images: int, height: int, width: int, above: int, below: int) -> Mixing:
    """From pixels, with a row more `above` and `below` or not, to (tiles x 36) points."""
    rows = above + height + below
    pixels = torch.arange(images * rows * width, dtype=torch.int32).view(images, rows, width)
    margins = (1, 1 + -width % TILE, 1 - above, 1 - below + -height % TILE)
    # Padding is the nearest pixel with a weight of zero.
    patches, inside = (
        torch.nn.functional.pad(each, margins, mode).unfold(1, PATCH, TILE).unfold(2, PATCH, TILE).reshape(-1, POINTS)
        for each, mode in ((pixels, "replicate"), (torch.ones(pixels.shape), "constant"))
    )
    point, pixel = _PATCH.nonzero().T
    pixel, weights = pixel.expand(len(patches), -1), _PATCH[point, pixel]
    counts = point.bincount().repeat(len(patches))
    return Mixing(counts, patches.gather(1, pixel), inside.gather(1, pixel) * weights, pixels.numel())


@lru_cache(64)
def _to_pixels(images: int, height: int, width: int) -> Mixing:
    """From products, as (36 x tiles) rows, to pixels."""
    tiles = images * count_tiles(height, width)
    y, x = torch.arange(height)[:, None], torch.arange(width)
    tile = torch.arange(tiles).view(images, -(-height // TILE), -1)[:, y // TILE, x // TILE].flatten()
    weights = _TILE[(y % TILE * TILE + x % TILE).flatten().repeat(images)]
    pixel, point = weights.nonzero().T
    return Mixing(pixel.bincount(), point * tiles + tile[pixel], weights[pixel, point], tiles * POINTS)


class _Band(NamedTuple):
    """Some whole images, or some rows of one."""

    shape: tuple[int, int, int]
    reads: slice
    writes: slice
    to_points: Mixing


def _bands(batch: int, height: int, width: int) -> Iterator[_Band]:
    tiles = count_tiles(height, width)
    images = min(batch, max(1, BAND_TILES // tiles))
    rows = TILE * -(-height // (TILE * max(1, round(tiles / BAND_TILES))))
    for first in range(0, batch, images):
        for top in range(0, height, rows):
            shape = (min(images, batch - first), min(rows, height - top), width)
            above, below = int(top > 0), int(top + rows < height)
            start = (first * height + top) * width
            end = start + shape[0] * shape[1] * width
            reads = slice(start - above * width, end + below * width)
            yield _Band(shape, reads, slice(start, end), _to_points(*shape, above, below))


def _each_kernel(transform: Tensor, kernels: Tensor) -> Tensor:
    return transform.expand(len(kernels), -1, -1).bmm(kernels)


def kernel_points(weight: Tensor) -> Tensor:
    """(36, outputs, inputs)."""
    return _each_kernel(_KERNEL, weight.permute(0, 2, 3, 1).flatten(1, 2)).transpose(0, 1)


def apply_points(x: Tensor, kernels: Tensor, bias: Tensor | None, kept: list[Tensor] | None = None) -> Tensor:
    """The convolution by `kernel_points`, without gradients. `kept` gains the (36, tiles, C) points of each band."""
    batch, inputs, height, width = x.shape
    pixels, bands = to_rows(x), list(_bands(batch, height, width))
    whole = x.new_empty(len(pixels), kernels.shape[1]) if len(bands) > 1 else None
    for band in bands:
        points = band.to_points(pixels[band.reads]).view(-1, POINTS, inputs).transpose(0, 1)
        if kept is not None:
            kept.append(points)
        rows = _to_pixels(*band.shape)(points.bmm(kernels.mT).flatten(0, 1))
        if bias is not None:
            torch.add(rows, bias.detach(), out=rows if whole is None else whole[band.writes])
        elif whole is not None:
            whole[band.writes] = rows
    return from_rows(rows if whole is None else whole, batch, height, width)


class _Learning(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        kernels, kept = kernel_points(weight), list[Tensor]()
        y = apply_points(x, kernels, bias, kept if ctx.needs_input_grad[1] else None)
        ctx.save_for_backward(kernels, *kept)
        return y.detach()  # Autograd forbids work in place on a view that a Function returns.

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, outer: Tensor) -> tuple[Tensor | None, ...]:
        kernels, *kept = ctx.saved_tensors
        (batch, outputs, height, width), inputs = outer.shape, kernels.shape[2]
        rows, (for_x, for_weight, for_bias) = to_rows(outer), ctx.needs_input_grad
        of_x = of_weight = of_kernels = None
        pixels = rows.new_zeros(len(rows), inputs) if for_x else None
        for index, band in enumerate(_bands(batch, height, width)):
            products = _to_pixels(*band.shape).transposed(rows[band.writes]).view(POINTS, -1, outputs)
            if pixels is not None:
                pixels[band.reads] += _from_points(band.to_points)(products.bmm(kernels).flatten(0, 1))
            if for_weight:
                factors = products.mT, kept[index]
                of_kernels = torch.bmm(*factors) if of_kernels is None else of_kernels.baddbmm_(*factors)
        if pixels is not None:
            of_x = from_rows(pixels, batch, height, width)
        if of_kernels is not None:
            of_weight = from_rows(_each_kernel(_KERNEL.T, of_kernels.transpose(0, 1)), outputs, 3, 3)
        return of_x, of_weight, rows.sum(0) if for_bias else None


@lru_cache(64)
def _from_points(to_points: Mixing) -> Mixing:
    """The transpose, for points that come as (36 x tiles) rows."""
    back = to_points.transposed
    sources = back.sources % POINTS * (back.inputs // POINTS) + back.sources // POINTS
    return Mixing(back.starts.diff(), sources, back.weights, back.inputs)


def winograd(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`F.conv2d(x, weight, bias, padding=1)` in float32, channels-last, with gradients."""
    return _Learning.apply(x, weight, bias)


def __getattr__(name: str) -> Any:
    if name != "Conv2d":
        raise AttributeError(name)
    from methods.parts.convolution import Conv2d

    return Conv2d
