"""Weighted sums of a table's rows, which is what bilinear sampling of a channels-last map comes to."""

from typing import Any

import torch
import torch.nn.functional as F
from scipy.sparse import csc_array
from torch import Tensor
from torch.autograd.function import once_differentiable

from methods.parts.derived import needs_gradient, plain_cpu

BAGS_AT_ONCE = 256


class _Sums(torch.autograd.Function):
    """torch's own gradient on a CPU sorts the indices, and takes ten times as long as the transposed sparse product."""

    @staticmethod
    def forward(ctx: Any, table: Tensor, rows: Tensor, weights: Tensor, starts: Tensor) -> Tensor:
        ctx.save_for_backward(table, rows, weights, starts)
        return _sums(table.detach(), rows, weights.detach(), starts)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, outer: Tensor) -> tuple[Tensor | None, ...]:
        table, rows, weights, starts = (each.detach() for each in ctx.saved_tensors)
        outer, of_table, of_weights = outer.contiguous(), None, None
        if ctx.needs_input_grad[0]:
            parts = weights.flatten().numpy(), rows.flatten().numpy(), starts.numpy()
            of_table = torch.from_numpy(csc_array(parts, shape=(len(table), len(outer))) @ outer.numpy())
        if ctx.needs_input_grad[2]:
            pieces = zip(outer[:, None].split(BAGS_AT_ONCE), rows.split(BAGS_AT_ONCE), strict=True)
            of_weights = torch.cat([own @ F.embedding(read, table).mT for own, read in pieces])[:, 0]
        return of_table, None, of_weights, None


def _sums(table: Tensor, rows: Tensor, weights: Tensor, starts: Tensor) -> Tensor:
    return F.embedding_bag(
        rows.flatten(), table, starts, mode="sum", per_sample_weights=weights.flatten(), include_last_offset=True
    )


def weighted_rows(table: Tensor, rows: Tensor, weights: Tensor, counts: Tensor | None = None) -> Tensor:
    """(N, C) sums of (N, k) `rows` of a float32 (M, C) table, times their `weights`.

    With (N,) `counts`, both are flat, each sum takes that many, and the weights must need no gradient.
    """
    if counts is None:
        starts = torch.arange(len(rows) + 1, dtype=rows.dtype, device=rows.device) * rows.shape[1]
    else:
        starts = F.pad(counts.cumsum(0, dtype=rows.dtype), (1, 0))
    if plain_cpu(weights) and needs_gradient(table, weights):
        return _Sums.apply(table, rows, weights, starts)
    return _sums(table, rows, weights, starts)
