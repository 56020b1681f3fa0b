"""The box conventions of maskrcnn-benchmark, which released RDPNet weights were trained with.

A box is x1, y1, x2, y2 with both ends counted, so it is x2 - x1 + 1 pixels wide.
"""

import torch
from torch import Tensor

from methods.parts.detection.boxes import clip


def outer_edges(boxes: Tensor) -> Tensor:
    """(N, 4) boxes with the ends that give the same overlaps in the usual convention."""
    return torch.cat([boxes[:, :2], boxes[:, 2:] + 1], 1)


def clip_to_last_pixel(boxes: Tensor, size: tuple[int, int]) -> Tensor:
    return clip(boxes, (size[0] - 1, size[1] - 1))


def as_half_pixel_rois(rois: Tensor, stride: int) -> Tensor:
    """The (N, 5) RoIs with which half-pixel RoIAlign reads what the older, unaligned one reads at this stride."""
    starts = rois[:, 1:3] + stride / 2
    return torch.cat([rois[:, :1], starts, starts + (rois[:, 3:] - rois[:, 1:3]).clamp(min=stride)], 1)


def paste_regions(boxes: Tensor, side: int) -> Tensor:
    """The outer edges of the whole pixels that masks of `side` cells fill once they have a border of one cell."""
    centres, halves = (boxes[:, :2] + boxes[:, 2:]) / 2, (boxes[:, 2:] - boxes[:, :2]) / 2 * ((side + 2) / side)
    return outer_edges(torch.cat([centres - halves, centres + halves], 1).trunc())
