"""The terms of set losses and matching costs. They take float32 and carry no weights."""

import torch
import torch.nn.functional as F
from torch import Tensor

from harness.nn import Images
from methods.parts.detection.boxes import constant

NO_OBJECT_WEIGHT = 0.1
FOCAL_ALPHA = 0.25


def box_scales(images: Images) -> Tensor:
    """(B, 4) width, height, width, height of the unpadded images: what makes boxes relative."""
    return constant([[width, height] * 2 for height, width in images.sizes], images.pixels.device)


def giou(first: Tensor, second: Tensor, eps: float = 1e-6) -> Tensor:
    """Generalised IoU of (..., 4) x1, y1, x2, y2 boxes that broadcast. Unlike torchvision's, it never synchronises."""

    def area(low: Tensor, high: Tensor) -> Tensor:
        width, height = (high - low).clamp(min=0).unbind(-1)
        return width * height

    (low, high), (other_low, other_high) = first.split(2, -1), second.split(2, -1)
    shared = area(torch.maximum(low, other_low), torch.minimum(high, other_high))
    union = (area(low, high) + area(other_low, other_high) - shared).clamp(min=eps)
    hull = area(torch.minimum(low, other_low), torch.maximum(high, other_high)).clamp(min=eps)
    return shared / union - (hull - union) / hull


def l1(first: Tensor, second: Tensor) -> Tensor:
    """Summed over the last dimension."""
    return (first - second).abs().sum(-1)


def focal(logits: Tensor, positive: Tensor) -> Tensor:
    """The sigmoid focal loss, with gamma 2, of each logit. `positive` is bool."""
    error = torch.where(positive, -logits, logits)
    return torch.where(positive, FOCAL_ALPHA, 1 - FOCAL_ALPHA) * error.sigmoid().square() * F.softplus(error)


def focal_cost(logits: Tensor) -> Tensor:
    """What the focal loss gains when a logit's target turns from negative to positive."""
    positive = torch.ones_like(logits, dtype=torch.bool)
    return focal(logits, positive) - focal(logits, ~positive)


def dice(overlap: Tensor, predicted: Tensor, true: Tensor) -> Tensor:
    """DETR's Dice loss from three sums over a mask: of probability times target, of probability, and of target."""
    return 1 - (2 * overlap + 1) / (predicted + true + 1)


def mask_dice(logits: Tensor, targets: Tensor) -> Tensor:
    """`dice` over the last dimension."""
    probabilities = logits.sigmoid()
    return dice((probabilities * targets).sum(-1), probabilities.sum(-1), targets.sum(-1))


def class_loss(logits: Tensor, classes: Tensor) -> Tensor:
    """The sum over layers of the weighted mean cross-entropy of (L, B, Q, C) logits whose last class is "no object"."""
    weights = torch.where(classes == logits.shape[-1] - 1, NO_OBJECT_WEIGHT, 1.0)
    losses = F.cross_entropy(logits.flatten(0, 2), classes.flatten(), reduction="none").view_as(classes)
    return ((losses * weights).sum((1, 2)) / weights.sum((1, 2))).sum()
