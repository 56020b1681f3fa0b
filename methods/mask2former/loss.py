"""Mask2Former's set loss, in which masks are compared at random points.

No full set of masks is computed: matching reads the features at its points, and the loss needs matched queries only.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from harness.nn import Objects
from methods.parts.detection.bags import weighted_rows
from methods.parts.detection.boxes import constant
from methods.parts.detection.pyramid import bilinear_taps
from methods.parts.mixing import to_rows
from methods.parts.points import sample_points, uncertain_points
from methods.parts.queries.losses import class_loss, dice, mask_dice
from methods.parts.queries.matching import Truth, match

CLASS_WEIGHT, MASK_WEIGHT, DICE_WEIGHT = 2.0, 5.0, 5.0
CPU_POINTS = 2**16
"""How many points of true masks a CPU samples at once."""


def sample_masks(masks: Tensor, objects: Tensor, points: Tensor) -> Tensor:
    """(N, P) bilinear samples of `masks[objects]`, with no float copy of the (T, H, W) bool masks.

    `points` is (N or 1, P, 2): x and y from 0 to 1.
    """
    _, height, width = masks.shape
    scale, step = constant([width, height], points.device), max(1, CPU_POINTS // points.shape[1])
    if points.is_cpu and len(points) > step:
        pieces = zip(objects.split(step), points.split(step), strict=True)
        return torch.cat([sample_masks(masks, *piece) for piece in pieces])
    cells, weights = bilinear_taps(points * scale, height, width)
    return (masks.take(cells + objects[:, None, None] * (height * width)) * weights).sum(2)


def _mask_cost(kernels: Tensor, features: Tensor, masks: Tensor, count: int) -> Tensor:
    """(L, N, Q) for one image, from (L, Q, C) kernels, (C, h, w) features and (N, H, W) masks."""
    points = torch.rand(1, count, 2, device=features.device)
    cells, weights = bilinear_taps(points[0] * constant(features.shape[:0:-1], points.device), *features.shape[1:])
    table = to_rows(features[None])
    # Sampling is linear, so the product is taken where there is less of it: at the cells or at the points.
    early = len(table) < count
    table = table if early else weighted_rows(table.float(), cells, weights)
    wanted, costs = sample_masks(masks, torch.arange(len(masks), device=masks.device), points), []
    for some in kernels.split(1 if kernels.is_cpu else len(kernels)):
        logits = (table @ some.flatten(0, 1).T).float()
        costs.append(_point_cost(weighted_rows(logits, cells, weights) if early else logits, wanted))
    return torch.cat(costs, 1).unflatten(1, kernels.shape[:2]).transpose(0, 1)


def _point_cost(logits: Tensor, wanted: Tensor) -> Tensor:
    """(N, Q), from (P, Q) logits and (N, P) targets."""
    with torch.autocast(logits.device.type, enabled=False):
        # The cross-entropy of a logit x and a target t is softplus(x) - t x.
        cross_entropy = (F.softplus(logits).sum(0) - wanted @ logits) / len(logits)
        probabilities = logits.sigmoid()
        overlap = dice(wanted @ probabilities, probabilities.sum(0), wanted.sum(1, keepdim=True))
    return MASK_WEIGHT * cross_entropy + DICE_WEIGHT * overlap


def set_loss(
    logits: Tensor, kernels: Tensor, features: Tensor, targets: list[Objects], points: int
) -> dict[str, Tensor]:
    """Summed over layers, from the decoder's outputs and the (B, C, h, w) mask features."""
    logits, truth = logits.float(), Truth(targets)
    with torch.no_grad():
        costs = [_mask_cost(kernels[:, i], features[i], own.masks, points) for i, own in enumerate(targets)]
        matches = match(torch.cat(costs, 1) - CLASS_WEIGHT * truth.of_class(logits.softmax(3)), truth)
    classes = CLASS_WEIGHT * class_loss(logits, matches.classes(truth, logits, logits.shape[3] - 1))
    if not len(matches):
        nothing = 0 * (kernels.float().mean() + features.float().mean())
        return {"class": classes, "mask": nothing, "dice": nothing}

    matched = kernels[matches.index].split(matches.counts, 1)
    masks = torch.cat([own @ image.flatten(1) for own, image in zip(matched, features, strict=True)], 1)
    masks = masks.float().view(-1, 1, *features.shape[2:])
    where = uncertain_points(masks, points)
    predicted = sample_points(masks, where)[:, 0]
    wanted = sample_masks(torch.cat([own.masks for own in targets]), matches.objects.flatten(), where)
    cross_entropy = F.binary_cross_entropy_with_logits(predicted, wanted, reduction="sum") / points
    return {
        "class": classes,
        "mask": MASK_WEIGHT * cross_entropy / len(matches),
        "dice": DICE_WEIGHT * mask_dice(predicted, wanted).sum() / len(matches),
    }
