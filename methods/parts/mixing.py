"""Fixed linear maps between the pixels of channels-last maps, in one pass on a CPU.

Each is a sparse matrix, and `embedding_bag` is torch's fastest product of one with dense rows.
"""

from functools import cached_property

import torch
from torch import Tensor


def to_rows(x: Tensor) -> Tensor:
    """(B x H x W, C) from (B, C, H, W)."""
    return x.permute(0, 2, 3, 1).contiguous().flatten(0, 2)


def from_rows(rows: Tensor, batch: int, height: int, width: int) -> Tensor:
    return rows.view(batch, height, width, rows.shape[-1]).permute(0, 3, 1, 2)


class Mixing:
    """Each row of the result is a weighted sum of rows: the next `counts[row]` of `sources` and of `weights`."""

    def __init__(self, counts: Tensor, sources: Tensor, weights: Tensor, inputs: int) -> None:
        self.starts = torch.cat([counts.new_zeros(1), counts.cumsum(0)]).int()
        self.sources, self.weights, self.inputs = sources.flatten().int(), weights.flatten().float(), inputs

    def __call__(self, rows: Tensor) -> Tensor:
        """Of float32 rows, without gradients."""
        return torch.embedding_bag(rows.detach(), self.sources, self.starts, False, 0, False, self.weights, True)[0]

    @cached_property
    def transposed(self) -> "Mixing":
        """What the gradient goes through."""
        order = self.sources.argsort(stable=True)
        targets = torch.repeat_interleave(self.starts.diff())
        counts = self.sources.bincount(minlength=self.inputs)
        return Mixing(counts, targets[order], self.weights[order], len(self.starts) - 1)
