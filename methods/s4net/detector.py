"""S4Net's pyramid and its single-shot anchor detector.

Anchors of all levels form one axis of length A, finest level first. Coordinates are in the input frame.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torchvision.ops import batched_nms

from methods.parts.convolution import Conv2d
from methods.parts.detection.box_stage import Found
from methods.parts.detection.boxes import clip, decode, encode
from methods.parts.detection.pyramid import STRIDES
from methods.parts.detection.rpn import RATIOS, grid_anchors
from methods.parts.detection.sampling import assign
from methods.parts.layers import resize

ANCHOR_SCALE = 4
"""An anchor's side, in strides."""
POSITIVE_IOU = 0.4
HARD_NEGATIVES = 256
CLASS_WEIGHT = 0.3
CANDIDATES = 5000
NMS_IOU = 0.4
MAX_DETECTIONS = 20


class TopDownPyramid(nn.Module):
    def __init__(self, channels: Sequence[int], width: int) -> None:
        super().__init__()
        self.laterals = nn.ModuleList(Conv2d(inputs, width, 1) for inputs in channels)
        self.outputs = nn.ModuleList(Conv2d(width, width, 3, padding=1) for _ in channels[:-1])

    def forward(self, maps: Sequence[Tensor]) -> list[Tensor]:
        """C2 to C5 in, P2 to P6 out."""
        *finer, p5 = (lateral(x) for lateral, x in zip(self.laterals, maps, strict=True))
        levels = [p5, F.avg_pool2d(p5, 2, ceil_mode=True)]
        for x, output in zip(reversed(finer), reversed(self.outputs), strict=True):
            levels.insert(0, output(x + resize(levels[0], x.shape[-2:])))
        return levels


@dataclass(frozen=True)
class Anchors:
    boxes: Tensor
    """(A, 4)."""
    counts: list[int]
    """How many each level has."""

    @classmethod
    def of(cls, levels: Sequence[Tensor]) -> "Anchors":
        grids = [grid_anchors(x, stride, [ANCHOR_SCALE]).view(-1, 4) for x, stride in zip(levels, STRIDES, strict=True)]
        return cls(torch.cat(grids), [len(grid) for grid in grids])


def _by_anchor(maps: Sequence[Tensor]) -> Tensor:
    by_cell = torch.cat([each.permute(0, 2, 3, 1).flatten(1, 2) for each in maps], 1)
    return by_cell.unflatten(2, (len(RATIOS), -1)).flatten(1, 2).float()


class AnchorHead(nn.Module):
    class_slots = {"logits": (len(RATIOS), 1)}

    def __init__(self, inputs: int, width: int, classes: int) -> None:
        super().__init__()
        self.hidden = Conv2d(inputs, width, 3, padding=1)
        self.logits = Conv2d(width, len(RATIOS) * (classes + 1), 3, padding=1)
        self.deltas = Conv2d(width, len(RATIOS) * 4, 3, padding=1)

    def forward(self, levels: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        """Float32 (B, A, K + 1) logits, background first, and (B, A, 4) deltas."""
        hidden = [self.hidden(level).relu_() for level in levels]
        return _by_anchor([self.logits(x) for x in hidden]), _by_anchor([self.deltas(x) for x in hidden])


def _mean_where(values: Tensor, counted: Tensor) -> Tensor:
    return (values * counted).sum() / counted.sum().clamp(min=1)


def detector_losses(
    logits: Tensor, deltas: Tensor, anchors: Anchors, boxes: Tensor, labels: Tensor
) -> dict[str, Tensor]:
    """Of one image with these true (N, 4) boxes and (N,) labels."""
    matches = assign(anchors.boxes, boxes, POSITIVE_IOU, POSITIVE_IOU)
    positive = matches >= 0
    # Row 0 stands for the background, so that an image with no objects needs no path of its own.
    rows = (matches + 1).clamp(min=0)
    entropy = F.cross_entropy(logits, F.pad(labels + 1, (1, 0))[rows], reduction="none")
    hardest = entropy.masked_fill(positive, -1).topk(min(HARD_NEGATIVES, len(entropy))).values

    wanted = encode(F.pad(boxes, (0, 0, 1, 0))[rows].where(positive[:, None], anchors.boxes), anchors.boxes)
    errors = F.smooth_l1_loss(deltas, wanted, beta=1 / 9, reduction="none").sum(1)
    by_level = map(_mean_where, errors.split(anchors.counts), positive.split(anchors.counts))
    return {
        "positives": CLASS_WEIGHT * _mean_where(entropy, positive),
        "negatives": CLASS_WEIGHT * _mean_where(hardest, hardest >= 0),
        "box": torch.stack(list(by_level)).sum() / 4,
    }


def detect(logits: Tensor, deltas: Tensor, anchors: Anchors, size: tuple[int, int]) -> Found:
    """The best boxes in one image of (height, width), however low they score."""
    probabilities = logits.softmax(1)[:, 1:]
    scores, pairs = probabilities.flatten().topk(min(CANDIDATES, probabilities.numel()))
    anchor, labels = pairs // probabilities.shape[1], pairs % probabilities.shape[1]
    boxes = clip(decode(deltas[anchor], anchors.boxes[anchor]), size)
    on_image = (boxes[:, 2:] > boxes[:, :2]).all(1).nonzero()[:, 0]
    kept = on_image[batched_nms(boxes[on_image], scores[on_image], labels[on_image], NMS_IOU)[:MAX_DETECTIONS]]
    return Found(boxes[kept], scores[kept], labels[kept])
