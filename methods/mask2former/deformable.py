"""Multi-scale deformable attention in plain PyTorch.

Each output is a weighted sum of the four pixels around each sampled point. Unlike `grid_sample`, `weighted_rows`
never stores the samples.
"""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from methods.parts.detection.bags import weighted_rows
from methods.parts.detection.boxes import constant
from methods.parts.queries.transformer import HEADS, PostNormLayer, init_matrices

LEVELS, POINTS = 3, 4
MARGIN = 2
"""Pixels of zeros around each level. A point further out is moved into them, so no pixel needs a test of its own."""


def _neighbours(position: Tensor, extent: Tensor) -> tuple[Tensor, Tensor]:
    """Along one axis, the pixel before each position and the weight of the next. Pixel centres lie on whole numbers."""
    position = position.clamp(min=-MARGIN).clamp(max=extent)
    low = position.detach().floor().nan_to_num_()
    return low.int(), position - low


class Layout:
    """Where the S tokens of a batch's levels lie. The last dimension of a table runs over heads, levels and points."""

    def __init__(self, batch: int, shapes: list[tuple[int, int]], device: torch.device) -> None:
        def centres(extent: int) -> Tensor:
            return (torch.arange(extent, device=device) + 0.5) / extent

        self.shapes = shapes
        table, cells = [], 0
        for height, width in shapes:
            pitch = width + 2 * MARGIN
            table += [(height, width, pitch * HEADS, (cells + MARGIN * pitch + MARGIN) * HEADS)] * POINTS
            cells += (height + 2 * MARGIN) * pitch
        heights, widths, self.pitches, starts = constant(table * HEADS, device, torch.int32).T.contiguous()
        self.heights, self.widths = heights.float(), widths.float()
        y, x = torch.cat([torch.cartesian_prod(centres(height), centres(width)) for height, width in shapes]).T
        self.y = y[:, None] * self.heights - 0.5
        """(S, heads * levels * points): each token's centre in the pixels of each level."""
        self.x = x[:, None] * self.widths - 0.5
        images = torch.arange(batch, dtype=torch.int32, device=device).view(-1, 1, 1)
        heads = torch.arange(len(starts), dtype=torch.int32, device=device) // (LEVELS * POINTS)
        self.first_rows = images * (cells * HEADS) + starts + heads
        """(B, 1, heads * levels * points): the row of `table` that has each level's first pixel."""

    def table(self, values: Tensor) -> Tensor:
        """(B, S, C) tokens with their margins, as a row for each pixel and head."""
        levels = zip(values.split([height * width for height, width in self.shapes], 1), self.shapes, strict=True)
        padded = [F.pad(level.unflatten(1, shape), (0, 0, *[MARGIN] * 4)).flatten(1, 2) for level, shape in levels]
        return torch.cat(padded, 1).view(-1, values.shape[2] // HEADS)


def _bags(*corners: Tensor) -> Tensor:
    """Four of (B, S, heads * levels * points) as (B * S * heads, 4 * levels * points)."""
    return torch.cat([corner.reshape(-1, LEVELS * POINTS) for corner in corners], 1)


class DeformableAttention(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.sampling_offsets = nn.Linear(channels, HEADS * LEVELS * POINTS * 2)
        self.attention_weights = nn.Linear(channels, HEADS * LEVELS * POINTS)
        self.value_proj = nn.Linear(channels, channels)
        self.output_proj = nn.Linear(channels, channels)
        for parameter in self.parameters():
            nn.init.zeros_(parameter)
        nn.init.xavier_uniform_(self.value_proj.weight)
        nn.init.xavier_uniform_(self.output_proj.weight)
        # Each head starts by looking in its own direction, 1 to 4 pixels away.
        angles = torch.arange(HEADS) * (2 * math.pi / HEADS)
        directions = F.normalize(torch.stack((angles.cos(), angles.sin()), 1), p=math.inf)
        offsets = directions[:, None, None] * torch.arange(1, POINTS + 1)[:, None]
        self.sampling_offsets.bias = nn.Parameter(offsets.expand(-1, LEVELS, -1, -1).flatten())

    def forward(self, query: Tensor, value: Tensor, layout: Layout) -> Tensor:
        """Both are (B, S, C)."""
        dx, dy = self.sampling_offsets(query).float().unflatten(2, (-1, 2)).unbind(-1)
        attention = self.attention_weights(query).float().unflatten(2, (HEADS, -1)).softmax(-1).flatten(2)
        row, down = _neighbours(layout.y + dy, layout.heights)
        column, across = _neighbours(layout.x + dx, layout.widths)
        above = (row * layout.pitches).add_(column, alpha=HEADS).add_(layout.first_rows)
        below, lower = above + layout.pitches, attention * down
        upper = attention - lower
        upper_right, lower_right = upper * across, lower * across
        mixed = weighted_rows(
            layout.table(self.value_proj(value).float()),
            _bags(above, above + HEADS, below, below + HEADS),
            _bags(upper - upper_right, upper_right, lower - lower_right, lower_right),
        )
        return self.output_proj(mixed.view(value.shape))


class DeformableLayer(PostNormLayer):
    def __init__(self, channels: int, hidden: int) -> None:
        super().__init__(channels, hidden)
        init_matrices(self, normal=True)
        self.self_attn = DeformableAttention(channels)

    def forward(self, x: Tensor, position: Tensor, layout: Layout) -> Tensor:
        x = self.norm1(x + self.self_attn(x + position, x, layout))
        return self.norm2(x + self.feed_forward(x))
