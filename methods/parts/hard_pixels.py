"""Cross-entropy over the hardest pixels of a batch (OHEM), with no sort and no wait for the device."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from harness.nn import IGNORE
from methods.parts.layers import resize


def pixel_losses(logits: Tensor, labels: Tensor, align_corners: bool = False) -> Tensor:
    """(B, H, W) float32 cross-entropies of (B, K, h, w) logits resized to their labels; zero at ignored pixels."""
    resized = resize(logits.float().contiguous(), labels.shape[-2:], align_corners)
    return F.cross_entropy(resized, labels, ignore_index=IGNORE, reduction="none")


def mean_of_hardest(losses: Tensor, eligible: Tensor, threshold: float = 0.9, at_least: int = 131_072) -> Tensor:
    """The mean loss of the eligible pixels whose true class has a probability under `threshold`.

    If those are fewer than `at_least`, the mean of the `at_least` hardest. As in mmsegmentation, the pixel that sets
    the cut is itself left out, so the easiest eligible pixel may not count. Zero when no pixel does.
    """
    with torch.no_grad():
        ranked = losses.where(eligible, -math.inf)
        hardest = ranked.flatten().topk(min(at_least + 1, ranked.numel()), sorted=False).values
        cut = hardest.where(hardest > -math.inf, math.inf).min().clamp(max=-math.log(threshold))
        # A NaN loss compares false with everything. It is kept, so that a diverged run shows.
        kept = ~(ranked <= cut) & eligible
    return losses.where(kept, 0).sum() / kept.sum().clamp(min=1)
