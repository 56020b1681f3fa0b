"""The two box stages of Faster R-CNN, on any pyramid."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torchvision.ops import batched_nms

from harness.nn import Images, Objects
from methods.parts.detection.boxes import as_rois, clip, decode, encode
from methods.parts.detection.pyramid import Pyramid
from methods.parts.detection.rpn import RPN
from methods.parts.detection.sampling import IGNORED, assign, sample
from methods.parts.detection.settings import DetectorSettings

ROI_SIZE = 7
DELTA_STD = (0.1, 0.2)
MIN_SCORE = 0.05
NMS_IOU = 0.5


@dataclass(frozen=True)
class Positives:
    """The sampled proposals that cover a true object, image by image. There may be none."""

    rois: Tensor
    """(P, 5): the image's index and the proposal in the input frame."""
    labels: Tensor
    """(P,)"""
    objects: Tensor
    """(P,) indices into the true objects of all images, laid end to end."""


@dataclass(frozen=True)
class Found:
    """One image's detected boxes, best first."""

    boxes: Tensor
    """(N, 4) in the input frame."""
    scores: Tensor
    labels: Tensor


class BoxHead(nn.Module):
    """Maps (R, C, 7, 7) to float32 (R, K + 1) logits, background last, and (R, K, 4) deltas."""

    class_slots = {"fc_cls": (1, 0), "fc_reg": (1, 0)}

    def __init__(self, classes: int, width: int, fc_width: int) -> None:
        super().__init__()
        self.shared_fcs = nn.ModuleList([nn.Linear(width * ROI_SIZE**2, fc_width), nn.Linear(fc_width, fc_width)])
        self.fc_cls = nn.Linear(fc_width, classes + 1)
        self.fc_reg = nn.Linear(fc_width, 4 * classes)
        for name, parameter in self.named_parameters():
            (nn.init.xavier_uniform_ if name.endswith("weight") else nn.init.zeros_)(parameter)
        nn.init.normal_(self.fc_cls.weight, std=0.01)
        nn.init.normal_(self.fc_reg.weight, std=0.001)

    def forward(self, regions: Tensor) -> tuple[Tensor, Tensor]:
        x = regions.flatten(1)
        for layer in self.shared_fcs:
            x = layer(x).relu_()
        return self.fc_cls(x).float(), self.fc_reg(x).float().unflatten(1, (-1, 4))


class BoxStages(nn.Module):
    """Proposals from a five-level `pyramid`, then classes and refined boxes from `regions`, by default the same one."""

    def __init__(self, classes: int, settings: DetectorSettings) -> None:
        super().__init__()
        self.classes, self.settings = classes, settings
        self.rpn_head = RPN(settings)
        self.bbox_head = BoxHead(classes, settings.width, settings.fc_width)

    def loss(
        self, pyramid: Pyramid, images: Images, targets: list[Objects], regions: Pyramid | None = None
    ) -> tuple[dict[str, Tensor], Positives]:
        """The four box losses, and what a mask branch trains on."""
        anchors = self.rpn_head.anchors(pyramid)
        losses = self.rpn_head.loss(pyramid, anchors, images, targets)
        rois, matches = self._draw(self.rpn_head(pyramid, anchors, images), targets)
        positive = (matches >= 0).nonzero()[:, 0]
        objects = matches[positive]
        positives = Positives(rois[positive], torch.cat([own.labels for own in targets])[objects], objects)

        logits, deltas = self.bbox_head((regions or pyramid).align(rois, ROI_SIZE))
        labels = torch.full_like(matches, self.classes).index_copy(0, positive, positives.labels)
        wanted = encode(torch.cat([own.boxes for own in targets])[objects], positives.rois[:, 1:], DELTA_STD)
        box = F.smooth_l1_loss(deltas[positive, positives.labels], wanted, reduction="sum", beta=self.settings.box_beta)
        count = max(len(rois), 1)
        losses |= {"class": F.cross_entropy(logits, labels, reduction="sum") / count, "box": box / count}
        return losses, positives

    def _draw(self, proposals: list[Tensor], targets: list[Objects]) -> tuple[Tensor, Tensor]:
        """Sample among true boxes and proposals. Gives RoIs and their matches among all objects of the batch."""
        boxes, matched, earlier = [], [], 0
        for own, objects in zip(proposals, targets, strict=True):
            truth = objects.boxes
            matches = assign(own, truth, 0.5, 0.5, 0.5 if self.settings.low_quality else None)
            matches = torch.cat([torch.arange(len(truth), device=own.device), matches])
            chosen, matches = sample(matches, self.settings.rois, 0.25)
            boxes.append(torch.cat([truth, own])[chosen])
            matched.append(torch.where(matches >= 0, matches + earlier, matches))
            earlier += len(truth)
        matches = torch.cat(matched)
        counted = (matches != IGNORED).nonzero()[:, 0]
        return as_rois(boxes)[counted], matches[counted]

    def detect(self, pyramid: Pyramid, images: Images, regions: Pyramid | None = None) -> list[Found]:
        proposals = self.rpn_head(pyramid, self.rpn_head.anchors(pyramid), images)
        rois, counts = as_rois(proposals), [len(own) for own in proposals]
        logits, deltas = self.bbox_head((regions or pyramid).align(rois, ROI_SIZE))
        all_scores = logits.softmax(1)[:, :-1].split(counts)
        all_boxes = decode(deltas, rois[:, None, 1:], DELTA_STD).split(counts)
        found = []
        for scores, boxes, size in zip(all_scores, all_boxes, images.sizes, strict=True):
            rows, labels = (scores > MIN_SCORE).nonzero().unbind(1)
            scores, boxes = scores[rows, labels], clip(boxes[rows, labels], size)
            kept = batched_nms(boxes, scores, labels, NMS_IOU)[: self.settings.detections]
            found.append(Found(boxes[kept], scores[kept], labels[kept]))
        return found
