"""Masks in the frame of a box: cutting targets out of an image, and pasting predictions into one."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor
from torchvision.ops import roi_align

from harness.nn import Objects

PASTE_PIXELS = 2**26
"""How many float pixels a GPU pastes at once."""


def mask_targets(targets: Sequence[Objects], objects: Tensor, boxes: Tensor, size: int) -> Tensor:
    """(P, size, size) float32 zeros and ones: the true masks within (P, 4) boxes of the input frame.

    `objects` is (P,) indices into the objects of all images, laid end to end.
    """
    if not len(boxes):
        return boxes.new_zeros(0, size, size)

    def cut(masks: Tensor, rois: Tensor) -> Tensor:
        return (roi_align(masks[:, None].float(), rois, size, aligned=True)[:, 0] >= 0.5).float()

    if not boxes.is_cpu:
        return cut(torch.cat([own.masks for own in targets]), torch.cat([objects[:, None].float(), boxes], 1))
    # One object at a time, and no further down or right than its boxes read, so that little is ever held as floats.
    masks, wanted = [mask for own in targets for mask in own.masks], boxes.new_empty(len(boxes), size, size)
    for index in objects.unique().tolist():
        own = objects == index
        right, bottom = (boxes[own, 2:].nan_to_num().amax(0).clamp(0, 2**30).long() + 2).tolist()
        wanted[own] = cut(masks[index][None, :bottom, :right], F.pad(boxes[own], (1, 0)))
    return wanted


def mask_loss(logits: Tensor, wanted: Tensor) -> Tensor:
    """Mean binary cross-entropy in float32, which is zero and still has a gradient if there is nothing to compare."""
    return F.binary_cross_entropy_with_logits(logits.float(), wanted, reduction="sum") / max(wanted.numel(), 1)


def _spread(start: Tensor, end: Tensor, pixels: range, cells: int) -> Tensor:
    """(N, pixels, cells) bilinear weights of `cells` that span each of (N,) intervals."""
    centres = torch.arange(pixels.start, pixels.stop, device=start.device) + 0.5
    position = (centres - start[:, None]) / (end - start).clamp(min=1e-6)[:, None] * cells - 0.5
    return (1 - (position[:, :, None] - torch.arange(cells, device=start.device)).abs_()).clamp_(min=0)


def _paste_window(probabilities: Tensor, boxes: Tensor, rows: range, columns: range) -> Tensor:
    x1, y1, x2, y2 = boxes.T
    down, across = _spread(y1, y2, rows, probabilities.shape[1]), _spread(x1, x2, columns, probabilities.shape[2])
    return down @ probabilities @ across.mT >= 0.5


def paste_masks(probabilities: Tensor, boxes: Tensor, size: tuple[int, int]) -> Tensor:
    """Stretch (N, h, w) probabilities over (N, 4) boxes of an image of (height, width). Gives (N, height, width) bool.

    A CPU computes each box's window only; a GPU does many whole images at once.
    """
    height, width = size
    probabilities = probabilities.float()
    masks = torch.zeros(len(boxes), height, width, dtype=torch.bool, device=boxes.device)
    with torch.autocast(boxes.device.type, enabled=False):
        if boxes.is_cuda:
            step = max(PASTE_PIXELS // (height * width), 1)
            for part in (slice(first, first + step) for first in range(0, len(boxes), step)):
                masks[part] = _paste_window(probabilities[part], boxes[part], range(height), range(width))
            return masks
        windows = boxes.nan_to_num().clamp(0, max(size)).long().tolist()
        for index, (left, top, right, bottom) in enumerate(windows):
            rows, columns = range(top, min(bottom + 1, height)), range(left, min(right + 1, width))
            if rows and columns:
                window = _paste_window(probabilities[index, None], boxes[index, None], rows, columns)
                masks[index, top : rows.stop, left : columns.stop] = window[0]
    return masks
