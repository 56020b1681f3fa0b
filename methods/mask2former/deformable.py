"""Multi-scale deformable attention in plain PyTorch.

Each output is a weighted sum of the four pixels around each sampled point. That is one `embedding_bag`, which unlike
`grid_sample` never stores the samples.
"""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from methods.parts.queries.transformer import HEADS, PostNormLayer, init_matrices

LEVELS, POINTS = 3, 4


def _neighbours(position: Tensor, extent: Tensor) -> tuple[Tensor, Tensor]:
    """Along one axis, the two pixels around each position and their bilinear weights, in a new last dimension but one.

    Pixel centres lie on whole numbers. A pixel outside the extent weighs nothing and is replaced by one inside.
    """
    low = position.detach().floor()
    fraction = position - low
    pixels = torch.stack((low, low + 1), -2).int()
    inside = pixels.clamp(min=0).clamp(max=extent - 1)
    return inside, torch.stack((1 - fraction, fraction), -2) * (inside == pixels)


class Layout:
    """Where the S tokens of a batch's levels lie. The last dimension of each table runs over levels, then points."""

    def __init__(self, batch: int, shapes: list[tuple[int, int]], device: torch.device) -> None:
        def centres(extent: int) -> Tensor:
            return (torch.arange(extent, device=device) + 0.5) / extent

        table = torch.tensor(shapes, dtype=torch.int32)
        areas = table.prod(1, dtype=torch.int32)
        table = torch.column_stack((table, areas.cumsum(0, dtype=torch.int32) - areas)).repeat_interleave(POINTS, 0)
        self.heights, self.widths, starts = table.T.contiguous().to(device, non_blocking=True)
        y, x = torch.cat([torch.cartesian_prod(centres(height), centres(width)) for height, width in shapes]).T
        self.y = y[:, None, None] * self.heights - 0.5
        """(S, 1, levels * points): each token's centre in the pixels of each level."""
        self.x = x[:, None, None] * self.widths - 0.5
        images = torch.arange(batch, dtype=torch.int32, device=device).view(-1, 1, 1, 1, 1)
        heads = torch.arange(HEADS, dtype=torch.int32, device=device).view(-1, 1, 1)
        self.first_rows = (images * len(x) + starts) * HEADS + heads
        """(B, 1, heads, 1, levels * points): where each level starts among values laid out as (B * S * heads, -1)."""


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
        dx, dy = self.sampling_offsets(query).float().unflatten(2, (HEADS, -1, 2)).unbind(-1)
        attention = self.attention_weights(query).float().unflatten(2, (HEADS, 1, -1)).softmax(-1)
        rows, row_weights = _neighbours(layout.y + dy, layout.heights)
        columns, column_weights = _neighbours(layout.x + dx, layout.widths)
        indices = (layout.first_rows + rows * (layout.widths * HEADS)).unsqueeze(-2) + (columns * HEADS).unsqueeze(-3)
        weights = (attention * row_weights).unsqueeze(-2) * column_weights.unsqueeze(-3)
        mixed = F.embedding_bag(
            indices.flatten(3).flatten(0, 2),
            self.value_proj(value).float().reshape(-1, value.shape[2] // HEADS),
            per_sample_weights=weights.flatten(3).flatten(0, 2),
            mode="sum",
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
