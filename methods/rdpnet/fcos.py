"""The FCOS detector: every point of every level predicts a class, a centre-ness and its distances to a box's sides.

Points of all levels form one axis of length P, finest level first and row by row. Coordinates are in the input frame.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torchvision.ops import batched_nms, box_area, sigmoid_focal_loss

from harness.nn import Objects
from methods.parts.convolution import Conv2d
from methods.parts.detection.box_stage import Found
from methods.parts.detection.boxes import constant
from methods.rdpnet.boxes import clip_to_last_pixel, outer_edges
from methods.rdpnet.pyramid import STRIDES

REACHES = ((0, 64), (64, 128), (128, 256), (256, 512), (512, math.inf))
"""For each level, the range of a point's largest distance to a side of the boxes that it learns."""
CHANNELS_PER_GROUP = 4
PRIOR = 0.01
MIN_PROBABILITY = 0.05
CANDIDATES_PER_LEVEL = 1000
MAX_DETECTIONS = 100


@dataclass(frozen=True)
class PointOutputs:
    """All float32."""

    class_logits: Tensor
    """(B, P, K)."""
    log_distances: Tensor
    """(B, P, 4) to the left, top, right and bottom side."""
    centre_logits: Tensor
    """(B, P)."""
    points: list[Tensor]
    """For each level, (h * w, 2) x and y."""


def _tower(inputs: int, width: int) -> nn.Sequential:
    layers: list[nn.Module] = []
    for channels in (inputs, width, width, width):
        norm = nn.GroupNorm(width // CHANNELS_PER_GROUP, width)
        layers += [Conv2d(channels, width, 3, padding=1), norm, nn.ReLU(inplace=True)]
    return nn.Sequential(*layers)


def _points(level: Tensor, stride: int) -> Tensor:
    y, x = (torch.arange(side, device=level.device) * stride + stride // 2 for side in level.shape[-2:])
    return torch.stack(torch.meshgrid(x, y, indexing="xy"), 2).flatten(0, 1).float()


def _by_point(maps: Sequence[Tensor]) -> Tensor:
    return torch.cat([each.permute(0, 2, 3, 1).flatten(1, 2) for each in maps], 1).float()


class FCOSHead(nn.Module):
    def __init__(self, inputs: int, width: int, classes: int) -> None:
        super().__init__()
        self.cls_tower = _tower(inputs, width)
        self.bbox_tower = _tower(inputs, width)
        self.cls_logits = Conv2d(width, classes, 3, padding=1)
        self.bbox_pred = Conv2d(width, 4, 3, padding=1)
        self.centerness = Conv2d(width, 1, 3, padding=1)
        # The published network stores a sixth scale that no level uses.
        self.scales = nn.Parameter(torch.ones(len(STRIDES) + 1))
        for layer in self.modules():
            if isinstance(layer, nn.Conv2d) and layer.bias is not None:
                nn.init.normal_(layer.weight, std=0.01)
                nn.init.constant_(layer.bias, math.log(PRIOR / (1 - PRIOR)) if layer is self.cls_logits else 0)

    def forward(self, levels: Sequence[Tensor]) -> PointOutputs:
        classes, distances, centres = [], [], []
        for level, scale in zip(levels, self.scales[:-1], strict=True):
            for_class, for_box = self.cls_tower(level), self.bbox_tower(level)
            classes.append(self.cls_logits(for_class))
            centres.append(self.centerness(for_class))
            # In bfloat16, the exponential of this output would move in steps of 3%.
            with torch.autocast(level.device.type, enabled=False):
                distances.append(scale * self.bbox_pred(for_box.float()))
        points = [_points(level, stride) for level, stride in zip(levels, STRIDES, strict=True)]
        return PointOutputs(_by_point(classes), _by_point(distances), _by_point(centres)[..., 0], points)


def point_targets(points: Sequence[Tensor], targets: Sequence[Objects]) -> tuple[Tensor, Tensor]:
    """(B, P) labels, -1 for background, and (B, P, 4) distances to the smallest box that a point can learn."""
    reaches = [
        constant(reach, level.device).expand(len(level), 2) for level, reach in zip(points, REACHES, strict=True)
    ]
    shortest, longest = torch.cat(reaches).split(1, 1)
    # Every image gets at least one box. Those added have no inside, so no point learns them.
    count = max(1, *(len(objects.labels) for objects in targets))
    boxes = torch.stack([F.pad(objects.boxes, (0, 0, 0, count - len(objects.boxes))) for objects in targets])
    labels = torch.stack([F.pad(objects.labels, (0, count - len(objects.labels))) for objects in targets])

    xy = torch.cat(list(points))[:, None]
    distances = torch.cat([xy - boxes[:, None, :, :2], boxes[:, None, :, 2:] - xy], 3)
    nearest, farthest = distances.aminmax(dim=3)
    learnable = (nearest > 0) & (farthest >= shortest) & (farthest <= longest)
    areas = box_area(outer_edges(boxes.flatten(0, 1))).view(-1, 1, count)
    area, chosen = torch.where(learnable, areas, math.inf).min(2)
    return (
        torch.where(area < math.inf, labels.gather(1, chosen), -1),
        distances.take_along_dim(chosen[..., None, None], 2)[:, :, 0],
    )


def _spanned_area(distances: Tensor) -> Tensor:
    return (distances[:, 0] + distances[:, 2]) * (distances[:, 1] + distances[:, 3])


def fcos_losses(outputs: PointOutputs, targets: Sequence[Objects]) -> dict[str, Tensor]:
    labels, distances = point_targets(outputs.points, targets)
    one_hot = labels[..., None] == torch.arange(outputs.class_logits.shape[2], device=labels.device)
    focal = sigmoid_focal_loss(outputs.class_logits, one_hot.float(), alpha=0.25, gamma=2, reduction="sum")

    positives = (labels >= 0).nonzero(as_tuple=True)
    true, predicted = distances[positives], outputs.log_distances[positives].exp()
    before, after = true[:, :2], true[:, 2:]
    centreness = (torch.minimum(before, after) / torch.maximum(before, after)).prod(1).sqrt()
    shared = _spanned_area(torch.minimum(true, predicted))
    iou = shared / (_spanned_area(true) + _spanned_area(predicted) - shared)
    centre = F.binary_cross_entropy_with_logits(outputs.centre_logits[positives], centreness, reduction="sum")
    return {
        "class": focal / (len(true) + len(targets)),
        "box": (-iou.clamp(min=1e-12).log() * centreness).sum() / centreness.sum().clamp(min=1e-6),
        "centreness": centre / max(len(true), 1),
    }


@torch.no_grad()
def detect(outputs: PointOutputs, sizes: Sequence[tuple[int, int]], nms_iou: float) -> list[Found]:
    """Boxes for images of these (height, width)."""
    classes, counts = outputs.class_logits.shape[2], [len(level) for level in outputs.points]
    levels = zip(outputs.class_logits.split(counts, 1), outputs.centre_logits.split(counts, 1), strict=True)
    best_scores, best_pairs, start = [], [], 0
    for logits, centres in levels:
        probabilities = logits.sigmoid()
        scores = (probabilities * centres.sigmoid()[..., None]).flatten(1)
        # A level with nothing above the threshold still offers its likeliest point.
        likely = (probabilities.flatten(1) > MIN_PROBABILITY).scatter_(1, logits.flatten(1).argmax(1, True), True)
        best = torch.where(likely, scores, -1).topk(min(CANDIDATES_PER_LEVEL, scores.shape[1]))
        best_scores.append(best.values)
        best_pairs.append(best.indices + start)
        start += scores.shape[1]

    xy, found = torch.cat(outputs.points), []
    for scores, pairs, log_distances, size in zip(
        torch.cat(best_scores, 1), torch.cat(best_pairs, 1), outputs.log_distances, sizes, strict=True
    ):
        candidates = (scores >= 0).nonzero()[:, 0]
        scores, point, labels = scores[candidates], pairs[candidates] // classes, pairs[candidates] % classes
        distances = log_distances[point].exp()
        boxes = clip_to_last_pixel(torch.cat([xy[point] - distances[:, :2], xy[point] + distances[:, 2:]], 1), size)
        kept = batched_nms(outer_edges(boxes), scores, labels, nms_iou)[:MAX_DETECTIONS]
        found.append(Found(boxes[kept], scores[kept], labels[kept]))
    return found
