"""The loss of PIDNet's D branch, with its target made from the labels on their own device."""

from functools import reduce

import torch
import torch.nn.functional as F
from torch import Tensor

from harness.nn import IGNORE

EDGE_WIDTH = 4


def edges(labels: Tensor) -> Tensor:
    """(B, H, W) bool: where (B, H, W) labels change, thickened to `EDGE_WIDTH`. Ignored pixels make no edge."""

    def differ(here: Tensor, there: Tensor) -> Tensor:
        return (here != there) & (here != IGNORE) & (there != IGNORE)

    labels = labels.to(torch.uint8)
    thin = torch.zeros_like(labels, dtype=torch.bool)
    thin[:, 1:] |= differ(labels[:, 1:], labels[:, :-1])
    thin[:, :, :-1] |= differ(labels[:, :, :-1], labels[:, :, 1:])
    thin[:, :-1, :-1] |= differ(labels[:, :-1, :-1], labels[:, 1:, 1:])
    thin[:, :-1, 1:] |= differ(labels[:, :-1, 1:], labels[:, 1:, :-1])

    # An even window has no centre. OpenCV's, which made the published targets, reaches further up and to the left.
    thick = F.pad(thin, (EDGE_WIDTH // 2, (EDGE_WIDTH - 1) // 2) * 2)
    for axis in (1, 2):
        shifted = [thick.narrow(axis, shift, labels.shape[axis]) for shift in range(EDGE_WIDTH)]
        thick = reduce(torch.logical_or, shifted)
    return thick


def unpadded(labels: Tensor) -> Tensor:
    """(B, H, W) bool: false in the last rows and columns that hold nothing but ignored labels."""

    def up_to_last(flags: Tensor) -> Tensor:
        return flags.flip(1).cumsum(1).flip(1) > 0

    valid = labels != IGNORE
    return up_to_last(valid.any(2))[:, :, None] & up_to_last(valid.any(1))[:, None, :]


def boundary_loss(logits: Tensor, labels: Tensor) -> Tensor:
    """Binary cross-entropy of (B, H, W) float32 logits, where each of edge and non-edge weighs the other's share.

    Padding adds nothing. An ignored pixel inside the image counts like any other, as it does in mmsegmentation.
    """
    counted = unpadded(labels)
    target = edges(labels) & counted
    edge_share = target.sum() / counted.sum().clamp(min=1)
    weights = torch.where(target, 1 - edge_share, edge_share * counted)
    return F.binary_cross_entropy_with_logits(logits, target.float(), weights)
