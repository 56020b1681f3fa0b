"""S4Net: a single-shot detector, and a segmentation branch that tells each box from what surrounds it."""

from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn

from harness import Setup
from harness.nn import Detections, Images, InstanceNetwork, Objects, State
from methods.parts.detection.boxes import as_rois
from methods.parts.resnet import ResNet
from methods.s4net.detector import MAX_DETECTIONS, AnchorHead, Anchors, TopDownPyramid, detect, detector_losses
from methods.s4net.segmentation import SegmentationBranch, full_masks, mask_loss, roi_signs

if TYPE_CHECKING:
    from methods.s4net import S4NetOptions


class S4Net(InstanceNetwork):
    detection_cap = MAX_DETECTIONS

    def __init__(self, options: "S4NetOptions", setup: Setup) -> None:
        super().__init__()
        self.clip_band = options.clip_band
        self.backbone = ResNet(
            options.backbone, options.backbone_width, pretrained=setup.pretrained, norm="fixed", frozen_stages=0
        )
        self.pyramid = TopDownPyramid(self.backbone.channels, options.width)
        self.detector = AnchorHead(options.width, 2 * options.width, setup.classes)
        self.segmentation = SegmentationBranch(options.width, options.width // 2)
        for part in (self.pyramid, self.detector, self.segmentation):
            for name, parameter in part.named_parameters():
                nn.init.normal_(parameter, std=0.01 if name.endswith("weight") else 0)
        # From zero, a few steps can push both rectified logits below it for good. The softmax ignores a common shift.
        nn.init.ones_(self.segmentation.get_parameter("logits.0.bias"))

    def _segment(self, levels: list[Tensor], boxes: list[Tensor]) -> list[tuple[Tensor, Tensor]]:
        """For each image's (N, 4) boxes: (N, h, w) log-odds on P3, and which of those cells are inside the box."""
        p3, rois, counts = levels[1], as_rois(boxes), [len(own) for own in boxes]
        signs = roi_signs(rois[:, 1:], (p3.shape[2], p3.shape[3]), self.clip_band)
        log_odds = self.segmentation(p3, signs, rois[:, 0].long())
        return list(zip(log_odds.split(counts), (signs > 0).split(counts), strict=True))

    def loss(self, images: Images, targets: list[Objects]) -> dict[str, Tensor]:
        """Each image is weighed on its own, as the authors' one image a GPU is."""
        levels = self.pyramid(self.backbone(images.pixels))
        anchors, segmented = Anchors.of(levels), self._segment(levels, [objects.boxes for objects in targets])
        by_image = [
            detector_losses(logits, deltas, anchors, objects.boxes, objects.labels)
            | {"mask": mask_loss(log_odds, inside, objects.masks)}
            for logits, deltas, (log_odds, inside), objects in zip(
                *self.detector(levels), segmented, targets, strict=True
            )
        ]
        return {name: torch.stack([losses[name] for losses in by_image]).mean() for name in by_image[0]}

    def predict(self, images: Images) -> list[Detections]:
        levels = self.pyramid(self.backbone(images.pixels))
        anchors = Anchors.of(levels)
        found = [
            detect(logits, deltas, anchors, size)
            for logits, deltas, size in zip(*self.detector(levels), images.sizes, strict=True)
        ]
        segmented = self._segment(levels, [own.boxes for own in found])
        return [
            Detections(own.scores, own.labels, full_masks(log_odds.sigmoid(), own.boxes, size, original))
            for own, (log_odds, _), size, original in zip(found, segmented, images.sizes, images.originals, strict=True)
        ]

    def load_pretrained(self, role: str, state: State) -> None:
        self.backbone.load_imagenet(state)
