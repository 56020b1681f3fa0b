"""The Dice loss of a semantic network."""

import torch
from torch import Tensor

from harness.nn import IGNORE

DICE_SMOOTHING = 1e-5


def dice_loss(probabilities: Tensor, labels: Tensor) -> Tensor:
    """One minus the mean over classes of the soft Dice score of the whole batch, without its ignored pixels.

    Probabilities are (B, K, H, W) and labels (B, H, W).
    """
    classes = torch.arange(probabilities.shape[1], device=labels.device)
    truth = labels[:, None] == classes[:, None, None]
    pixels = (0, 2, 3)
    overlap = probabilities.where(truth, 0).sum(pixels)
    total = probabilities.where(labels[:, None] != IGNORE, 0).sum(pixels) + truth.sum(pixels)
    return 1 - ((2 * overlap + DICE_SMOOTHING) / (total + DICE_SMOOTHING)).mean()
