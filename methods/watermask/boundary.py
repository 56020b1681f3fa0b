"""WaterMask's finest mask counts only near boundaries, in training and in prediction. Masks are (R, h, w)."""

import torch
import torch.nn.functional as F
from torch import Tensor

from methods.parts.layers import resize

TRAINING_WIDTH, TEST_WIDTH = 3, 4
THRESHOLD = 0.15


def doubled(masks: Tensor) -> Tensor:
    return resize(masks[:, None].float(), [2 * side for side in masks.shape[1:]], align_corners=True)[:, 0]


def boundary(masks: Tensor, width: int) -> Tensor:
    """The pixels of bool masks that differ from over 15% of the window reaching `width` around them. Outside is 0."""
    values = masks[:, None].float()
    return (values - F.avg_pool2d(values, 2 * width + 1, 1, width)).abs()[:, 0] > THRESHOLD


def boundary_loss(fine: Tensor, fine_wanted: Tensor, coarse: Tensor, coarse_wanted: Tensor) -> Tensor:
    """Mean cross-entropy of the `fine` logits on the boundaries of the prediction and target of half the size."""
    counted = doubled(boundary(coarse >= 0, TRAINING_WIDTH) | boundary(coarse_wanted > 0, TRAINING_WIDTH)) >= 0.5
    total = F.binary_cross_entropy_with_logits(fine, fine_wanted, counted.float(), reduction="sum")
    return total / counted.sum().clamp(min=1)


def merge(fine: Tensor, coarse: Tensor) -> Tensor:
    """The `fine` logits near the boundary of the `coarse` ones, which have half the size, and those elsewhere."""
    return torch.where(doubled(~boundary(coarse >= 0, TEST_WIDTH)) >= 0.5, doubled(coarse), fine)
