"""The two-stage detector on a ResNet with a feature pyramid."""

from __future__ import annotations

from typing import TYPE_CHECKING

from harness.nn import State
from methods.parts.detection.box_stage import BoxStages
from methods.parts.detection.fpn import FPN
from methods.parts.detection.mask_branch import MaskBranch
from methods.parts.detection.settings import DetectorSettings
from methods.parts.detection.two_stage import TwoStage
from methods.parts.resnet import ResNet

if TYPE_CHECKING:
    from methods.parts.detection.options import DetectorOptions


def settings_from(options: DetectorOptions) -> DetectorSettings:
    return DetectorSettings(
        width=options.pyramid_width,
        fc_width=options.fc_width,
        anchor_scales=(options.anchor_scale,),
        proposals=options.proposals,
        rois=options.rois,
        detections=options.detections,
    )


class ResNetDetector(TwoStage):
    """Faster R-CNN, or with a mask branch Mask R-CNN and its kin."""

    backbone: ResNet

    def __init__(
        self, backbone: ResNet, classes: int, settings: DetectorSettings, mask_head: MaskBranch | None = None
    ) -> None:
        super().__init__(backbone, FPN(backbone.channels, settings.width), BoxStages(classes, settings), mask_head)

    def load_pretrained(self, role: str, state: State) -> None:
        self.backbone.load_imagenet(state)
