"""Which true object each anchor or proposal stands for, and which of them a loss sees. Nothing waits for the device."""

import torch
from torch import Tensor

from methods.parts.detection.boxes import overlaps

NEGATIVE, IGNORED = -1, -2


def assign(priors: Tensor, truth: Tensor, positive: float, negative: float, low_quality: float | None = None) -> Tensor:
    """For each of (M, 4) priors: the index of its box in (N, 4) `truth`, NEGATIVE or IGNORED.

    A prior is positive from an IoU of `positive` and negative below `negative`. A true box also claims its best
    priors if they reach `low_quality`; of two claims, the later box's holds.
    """
    if not len(truth) or not len(priors):
        return torch.full((len(priors),), NEGATIVE, device=priors.device)
    iou = overlaps(truth, priors)
    best, matches = iou.max(0)
    matches = matches.masked_fill(best < positive, IGNORED).masked_fill(best < negative, NEGATIVE)
    if low_quality is None:
        return matches
    claims = iou == iou.amax(1, keepdim=True).clamp(min=low_quality)
    claimant = (claims * torch.arange(1, len(truth) + 1, device=iou.device, dtype=torch.int32)[:, None]).amax(0)
    return torch.where(claimant > 0, claimant - 1, matches)


def lottery(candidates: Tensor) -> Tensor:
    """A random ticket from 0 to 1 for each true entry, and -1 for the others."""
    return torch.rand(candidates.shape, device=candidates.device).masked_fill(~candidates, -1)


def sample(matches: Tensor, count: int, positive_share: float) -> tuple[Tensor, Tensor]:
    """Draw up to `count` of the (M,) results of `assign`, positives first and at most that share of them.

    Gives min(count, M) indices and their matches. Where too few qualify, the last matches are IGNORED.
    """
    tickets = lottery(matches == NEGATIVE)
    drawn, positives = lottery(matches >= 0).topk(min(int(count * positive_share), len(matches)))
    tickets[positives] = torch.where(drawn >= 0, 2.0, tickets[positives])
    tickets, chosen = tickets.topk(min(count, len(matches)))
    return chosen, matches[chosen].masked_fill(tickets < 0, IGNORED)
