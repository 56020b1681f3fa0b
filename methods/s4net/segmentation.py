"""S4Net's segmentation branch, which sees the whole stride-8 map once for each box, marked by RoIMasking."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from methods.parts.convolution import Conv2d

STRIDE = 8
BAND = 1 / 3
"""The width of the band around a box, as a share of the box's side."""
LANCZOS_RADIUS = 4


def _cells_between(starts: Tensor, ends: Tensor, size: tuple[int, int]) -> Tensor:
    """(N, h, w) bool, from (N, 2) x and y where the cells start and where they end."""
    rows, columns = (torch.arange(side, device=starts.device) for side in size)
    in_rows = (rows >= starts[:, 1:]) & (rows < ends[:, 1:])
    in_columns = (columns >= starts[:, :1]) & (columns < ends[:, :1])
    return in_rows[:, :, None] & in_columns[:, None]


def roi_signs(boxes: Tensor, size: tuple[int, int], clip_band: bool) -> Tensor:
    """(N, h, w) of +1 on the cells that a box touches, -1 on the band around them and 0 elsewhere.

    Boxes are (N, 4) in the input frame. Without `clip_band`, a band that starts before the map counts that start
    from the far edge, as a negative index does in the authors' code, which usually leaves nothing of it.
    """
    starts, ends = boxes[:, :2] / STRIDE, boxes[:, 2:] / STRIDE
    margins = (ends - starts) * BAND
    band_starts = (starts - margins).trunc()
    if not clip_band:
        wrapped = torch.stack([band_starts[:, 0] + size[1], band_starts[:, 1] + size[0]], 1)
        band_starts = torch.where(band_starts < 0, wrapped, band_starts)
    band = _cells_between(band_starts, ends + margins, size)
    return torch.where(_cells_between(starts.floor(), ends, size), 1.0, -band.float())


def _convolution(inputs: int, outputs: int, dilation: int = 1) -> nn.Sequential:
    return nn.Sequential(Conv2d(inputs, outputs, 3, padding=dilation, dilation=dilation), nn.ReLU(inplace=True))


class SegmentationBranch(nn.Module):
    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        half = width // 2
        self.compress = _convolution(inputs, width)
        self.wide_pair = nn.Sequential(_convolution(width, width), _convolution(width, width))
        self.dilated = _convolution(width, half, dilation=2)
        self.narrow_pair = nn.Sequential(_convolution(half, half), _convolution(half, half))
        self.logits = _convolution(half, 2)

    def forward(self, level: Tensor, signs: Tensor, image_of_box: Tensor) -> Tensor:
        """(N, h, w) float32 log-odds of the foreground, from (B, C, h, w) P3, (N, h, w) signs and (N,) indices."""
        features = self.compress(level).permute(0, 2, 3, 1).index_select(0, image_of_box)
        x = (features * signs[..., None].to(features.dtype)).permute(0, 3, 1, 2)
        x = F.max_pool2d(x, 3, stride=1, padding=1)
        x = F.max_pool2d(x + self.wide_pair(x), 3, stride=1, padding=1)
        x = self.dilated(x)
        background, foreground = self.logits(x + self.narrow_pair(x)).float().unbind(1)
        return foreground - background


def mask_loss(log_odds: Tensor, inside: Tensor, masks: Tensor) -> Tensor:
    """One image's mean cross-entropy over the (N, h, w) cells inside its boxes, against (N, H, W) bool masks."""
    rows, columns = (
        (torch.arange(cells, device=masks.device) * STRIDE + STRIDE // 2).clamp(max=pixels - 1)
        for cells, pixels in zip(inside.shape[1:], masks.shape[1:], strict=True)
    )
    truth = masks[:, rows[:, None], columns].float()
    total = F.binary_cross_entropy_with_logits(log_odds, truth, inside.float(), reduction="sum")
    return total / inside.sum().clamp(min=1)


def lanczos_matrix(cells: int, extent: float, pixels: int, device: torch.device) -> Tensor:
    """(pixels, cells) weights that stretch the first `extent` of a row of cells over that many pixels."""
    centres = (torch.arange(pixels, device=device)[:, None] + 0.5) * (extent / pixels) - 0.5
    taps = centres.floor() + torch.arange(1 - LANCZOS_RADIUS, 1 + LANCZOS_RADIUS, device=device)
    weights = torch.sinc(centres - taps) * torch.sinc((centres - taps) / LANCZOS_RADIUS)
    matrix = weights.new_zeros(pixels, cells)
    return matrix.scatter_add_(1, taps.long().clamp(0, cells - 1), weights / weights.sum(1, keepdim=True))


def full_masks(probabilities: Tensor, boxes: Tensor, size: tuple[int, int], original: tuple[int, int]) -> Tensor:
    """(N, height, width) bool in the original frame, from (N, h, w) maps and (N, 4) boxes in an input of `size`."""
    rows, columns = (
        lanczos_matrix(cells, side / STRIDE, pixels, boxes.device)
        for cells, side, pixels in zip(probabilities.shape[1:], size, original, strict=True)
    )
    masks = torch.zeros(len(boxes), *original, dtype=torch.bool, device=boxes.device)
    factors = (original[1] / size[1], original[0] / size[0]) * 2
    # Two rectified logits tie at exactly 0.5. As zeros, such cells stay background whatever the filter's rounding.
    margins = probabilities - 0.5
    with torch.autocast(boxes.device.type, enabled=False):
        # One box at a time, because only its own window needs computing.
        for mask, margin, box in zip(masks, margins, boxes.tolist(), strict=True):
            x1, y1, x2, y2 = (round(side * factor) for side, factor in zip(box, factors, strict=True))
            mask[y1:y2, x1:x2] = rows[y1:y2] @ margin @ columns[x1:x2].T > 0
    return masks
