"""Reading regions out of a feature pyramid."""

from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate, product

import torch
import torch.nn.functional as F
from torch import Tensor
from torchvision.ops import roi_align

from methods.parts.detection.bags import weighted_rows
from methods.parts.detection.boxes import constant

STRIDES = (4, 8, 16, 32, 64)
ROI_LEVELS = 4
FINEST_SIDE = 56
"""Boxes of less than twice this side are read from the finest level."""


def _axis_taps(start: Tensor, end: Tensor, length: Tensor, bins: int, ratio: int) -> tuple[Tensor, Tensor, Tensor]:
    """RoIAlign along one axis, for (R,) intervals on maps of (R,) `length` cells.

    Gives each bin's first cell (R, bins), how many cells it reads (R, bins) and their weights (R, bins, most).
    """
    step = ((end - start) / bins)[:, None, None]
    samples = torch.full_like(step, ratio) if ratio else step.ceil()
    rank = torch.arange(max(int(samples.max()), 1), device=start.device)
    used, samples = rank < samples, samples.clamp(min=1)
    edges = start[:, None, None] + torch.arange(bins, device=start.device)[:, None] * step
    position = edges + (rank.minimum(samples - 1) + 0.5) * step / samples
    last = length[:, None, None] - 1
    weight = (used & (position >= -1) & (position <= last + 1)) / samples
    position = position.clamp(min=0).minimum(last)
    below = position.long()
    above, fraction = (below + 1).minimum(last), position - below
    first = below.amin(2, keepdim=True)
    counts = (above - first).amax(2) + 1
    weights = weight.new_zeros(*counts.shape, int(counts.max()))
    weights.scatter_add_(2, below - first, weight * (1 - fraction)).scatter_add_(2, above - first, weight * fraction)
    return first[..., 0], counts, weights


def _unroll(counts: Tensor) -> tuple[Tensor, Tensor]:
    """For groups of these sizes laid end to end: each member's group, and its rank there."""
    group = torch.repeat_interleave(counts)
    return group, torch.arange(len(group), device=counts.device) - (counts.cumsum(0) - counts)[group]


def bilinear_taps(points: Tensor, height: int, width: int) -> tuple[Tensor, Tensor]:
    """The (..., 4) flat cells and weights that read a zero-padded map at (..., 2) x, y. Cell centres lie at halves."""

    def around(position: Tensor, extent: int) -> list[tuple[Tensor, Tensor]]:
        position = position.nan_to_num() - 0.5
        low = position.floor()
        fraction, low = position - low, low.long()
        inside = low.clamp(0, extent - 1), (low + 1).clamp_(0, extent - 1)
        return [(inside[0], (1 - fraction) * (inside[0] == low)), (inside[1], fraction * (inside[1] == low + 1))]

    taps = list(product(around(points[..., 1], height), around(points[..., 0], width)))
    cells = torch.stack([x.add(y, alpha=width) for (y, _), (x, _) in taps], -1)
    return cells, torch.stack([down * across for (_, down), (_, across) in taps], -1)


class Pyramid:
    """(B, C, h, w) maps of one batch, finest first. Make one for each forward pass and let every head read it."""

    def __init__(self, levels: Sequence[Tensor], strides: Sequence[int] = STRIDES) -> None:
        self.levels = list(levels)
        self.strides = list(strides[: len(levels)])
        self.starts = [0, *accumulate(level.shape[2] * level.shape[3] for level in levels)]

    @cached_property
    def _table(self) -> Tensor:
        """(B x cells, C) float32: each image's cells, level by level and row by row."""
        return torch.cat([level.permute(0, 2, 3, 1).flatten(1, 2) for level in self.levels], 1).flatten(0, 1).float()

    @cached_property
    def _layout(self) -> Tensor:
        """(4, levels): the first cell, height, width and stride of each."""
        heights, widths = zip(*(level.shape[2:] for level in self.levels), strict=True)
        return constant([self.starts[:-1], heights, widths, self.strides], self.levels[0].device, torch.int64)

    @cached_property
    def _planar(self) -> list[Tensor]:
        return [level.float().contiguous() for level in self.levels[:ROI_LEVELS]]

    def neighbourhoods(self, images: Tensor, cells: Tensor) -> Tensor:
        """(N, 9, C): the zero-padded 3x3 windows around (N,) cells, counted across levels, of (N,) images."""
        start, height, width, _ = self._layout[:, torch.bucketize(cells, self._layout[0], right=True) - 1, None]
        local, window = cells[:, None] - start, torch.arange(9, device=cells.device)
        y, x = local // width + window // 3 - 1, local % width + window % 3 - 1
        inside = (y >= 0) & (y < height) & (x >= 0) & (x < width)
        rows = images[:, None] * self.starts[-1] + start + (y * width + x) * inside
        return F.embedding(rows, self._table) * inside[..., None]

    def at_points(self, images: Tensor, points: Tensor) -> Tensor:
        """(R, P, C) float32: the finest level of (R,) images at (R, P, 2) x, y in the input frame."""
        cells, weights = bilinear_taps(points / self.strides[0], *self.levels[0].shape[2:])
        rows = cells + images[:, None, None] * self.starts[-1]
        values = weighted_rows(self._table, rows.view(-1, 4), weights.view(-1, 4))
        return values.unflatten(0, points.shape[:2])

    def align(self, rois: Tensor, size: int, ratio: int = 0) -> Tensor:
        """Half-pixel RoIAlign of (R, 5) RoIs in the input frame, each from the level that suits its area.

        `ratio` is the samples along a bin's side; 0 takes one for each cell. Gives (R, C, size, size) float32,
        channels-last. No gradient reaches the RoIs.
        """
        rois = rois.detach().float().nan_to_num(0, 0, 0)
        side = (rois[:, 3:] - rois[:, 1:3]).prod(1).clamp(min=0).sqrt()
        level = (side / FINEST_SIDE + 1e-6).log2().floor().clamp(0, min(len(self.levels), ROI_LEVELS) - 1).long()
        method = self._align_by_kernel if rois.is_cuda or not len(rois) else self._align_by_table
        with torch.autocast(rois.device.type, enabled=False):
            return method(rois, level, size, ratio)

    def _align_by_kernel(self, rois: Tensor, level: Tensor, size: int, ratio: int) -> Tensor:
        """Every level takes every RoI, those of other levels as a point outside the map, so that nothing waits."""
        nowhere = F.pad(rois[:, :1], (0, 4), value=-1e4)
        first, *others = (
            roi_align(x, rois.where(level[:, None] == index, nowhere), size, 1 / self.strides[index], ratio, True)
            for index, x in enumerate(self._planar)
        )
        return sum(others, first).contiguous(memory_format=torch.channels_last)

    def _align_by_table(self, rois: Tensor, level: Tensor, size: int, ratio: int) -> Tensor:
        """A bin is a weighted sum of table rows. Unlike torchvision's CPU kernel, that is vectorised over channels."""
        start, height, width, stride = self._layout[:, level]
        x1, y1, x2, y2 = rois[:, 1:].T / stride - 0.5
        top, row_counts, row_weights = _axis_taps(y1, y2, height, size, ratio)
        left, column_counts, column_weights = _axis_taps(x1, x2, width, size, ratio)
        origin = rois[:, 0].long() * self.starts[-1] + start
        corners = ((origin[:, None] + top * width[:, None])[:, :, None] + left[:, None]).flatten()

        # A run is the adjacent cells that one bin reads in one row of the map.
        run_bin, down = _unroll(row_counts.flatten().repeat_interleave(size))
        run_roi = run_bin // size**2
        run_column = run_roi * size + run_bin % size
        run_start = corners[run_bin] + down * width[run_roi]
        run_weight = row_weights.flatten(0, 1)[run_bin // size, down]
        run, across = _unroll(column_counts.flatten()[run_column])
        weights = run_weight[run] * column_weights.flatten(0, 1)[run_column[run], across]

        taps = (row_counts[:, :, None] * column_counts[:, None]).flatten()
        bins = weighted_rows(self._table, run_start[run] + across, weights, taps)
        return bins.view(len(rois), size, size, -1).permute(0, 3, 1, 2)
