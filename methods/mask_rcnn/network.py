"""Mask R-CNN (He et al., ICCV 2017) as MMDetection builds it."""

from __future__ import annotations

from typing import TYPE_CHECKING

from harness import Setup
from methods.parts.detection.mask_branch import FCNMaskHead
from methods.parts.detection.resnet_detector import ResNetDetector, settings_from
from methods.parts.resnet import ResNet

if TYPE_CHECKING:
    from methods.parts.detection.options import DetectorOptions


def build(options: DetectorOptions, setup: Setup) -> ResNetDetector:
    backbone = ResNet(options.backbone, options.backbone_width, pretrained=setup.pretrained)
    mask_head = FCNMaskHead(setup.classes, options.pyramid_width)
    return ResNetDetector(backbone, setup.classes, settings_from(options), mask_head)
