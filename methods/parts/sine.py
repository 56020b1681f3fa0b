"""DETR's fixed position encoding of a feature map."""

import math

import torch
from torch import Tensor

TEMPERATURE = 10_000


def _waves(position: Tensor, extent: Tensor | int, channels: int) -> Tensor:
    """(..., channels) interleaved sines and cosines of positions 1 to `extent`, scaled to end at two pi."""
    angle = position / (extent + 1e-6) * (2 * math.pi)
    period = TEMPERATURE ** (torch.arange(0, channels, 2, device=position.device) / channels)
    phase = angle[..., None] / period
    return torch.stack((phase.sin(), phase.cos()), -1).flatten(-2)


def sine_encoding(height: int, width: int, channels: int, device: torch.device) -> Tensor:
    """(1, channels, height, width) float32, channels-last: half of the channels for the row, then half for the column.

    `channels` is a multiple of 4.
    """
    rows = _waves(torch.arange(1, height + 1, device=device), height, channels // 2)
    columns = _waves(torch.arange(1, width + 1, device=device), width, channels // 2)
    encoding = torch.cat((rows[:, None].expand(-1, width, -1), columns.expand(height, -1, -1)), -1)
    return encoding[None].permute(0, 3, 1, 2)


def masked_sine_encoding(valid: Tensor, channels: int) -> Tensor:
    """As `sine_encoding`, for each image of a batch and over its own extent. `valid` is (B, h, w), False on padding."""
    row, column = valid.cumsum(1), valid.cumsum(2)
    halves = _waves(row, row[:, -1:], channels // 2), _waves(column, column[:, :, -1:], channels // 2)
    return torch.cat(halves, -1).permute(0, 3, 1, 2)
