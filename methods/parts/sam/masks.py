"""From SAM's quarter-size logits, which cover the whole padded input, to a loss and to masks."""

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from methods.parts.sam.pieces import at_once


class _ResizedCrossEntropy(torch.autograd.Function):
    """Takes the gradient while a few resized logits are at hand, so that nothing of full size is kept for later."""

    @staticmethod
    def forward(ctx: Any, logits: Tensor, masks: Tensor, matches: Tensor) -> Tensor:
        total, gradient = logits.new_zeros(()), torch.empty_like(logits)
        step = at_once(masks.shape[1] * masks.shape[2], logits.device)
        for first in range(0, len(logits), step):
            some = slice(first, first + step)
            small = logits[None, some]
            resized = F.interpolate(small, masks.shape[1:], mode="bilinear")
            truth = masks[matches[some]][None].float()
            total += F.binary_cross_entropy_with_logits(resized, truth, reduction="sum")
            errors = resized.sigmoid_().sub_(truth)
            gradient[some] = torch.ops.aten.upsample_bilinear2d_backward(errors, masks.shape[1:], small.shape, False)[0]
        ctx.save_for_backward(gradient)
        return total

    @staticmethod
    def backward(ctx: Any, outer: Tensor) -> tuple[Tensor, None, None]:
        return outer * ctx.saved_tensors[0], None, None


def summed_mask_loss(logits: Tensor, masks: Tensor, matches: Tensor) -> Tensor:
    """Binary cross-entropy of (R, h, w) logits, resized bilinearly, against `masks[matches]` of (N, H, W) bool.

    It is the mean over pixels and the sum over regions.
    """
    return _ResizedCrossEntropy.apply(logits.float(), masks, matches) / (masks.shape[1] * masks.shape[2])


def _resampling(small: int, kept: int, original: int, device: torch.device) -> Tensor:
    """The (small, original) matrix that enlarges a line four times, keeps its start, and resizes that."""
    enlarged = F.interpolate(torch.eye(small, device=device)[None], 4 * small, mode="linear")
    return F.interpolate(enlarged[..., :kept], original, mode="linear")[0]


def original_masks(
    field: Callable[[Tensor], Tensor],
    prompts: Tensor,
    grid: tuple[int, ...],
    size: tuple[int, int],
    original: tuple[int, int],
) -> Tensor:
    """(R, height, width) bool masks in the original frame, made a few at a time.

    `field` maps some of the prompts to (r, 4h, 4w) values that are positive on the object, for a `grid` of (h, w)
    tokens. SAM resizes these to the input, crops them to the image's `size` and resizes them to the `original`. All
    three steps are linear, so one matrix an axis does them with no map of the input's size between.
    """
    device = prompts.device
    rows = _resampling(4 * grid[0], size[0], original[0], device).T
    columns = _resampling(4 * grid[1], size[1], original[1], device)
    masks = torch.empty(len(prompts), *original, dtype=torch.bool, device=device)
    decoded = at_once(grid[0] * grid[1] * prompts.shape[-1], device)
    resized = at_once(original[0] * original[1], device)
    for first in range(0, len(prompts), decoded):
        values = field(prompts[first : first + decoded]).float()
        with torch.autocast(device.type, enabled=False):
            for some, out in zip(values.split(resized), masks[first : first + decoded].split(resized), strict=True):
                torch.gt(rows @ some @ columns, 0, out=out)
    return masks
