"""WaterMask (Lian et al., ICCV 2023)."""

from __future__ import annotations

from typing import TYPE_CHECKING

from harness import Setup
from methods.parts.detection.resnet_detector import ResNetDetector, settings_from
from methods.parts.resnet import ResNet
from methods.watermask.head import WaterMaskHead

if TYPE_CHECKING:
    from methods.watermask import WaterMaskOptions


class WaterMask(ResNetDetector):
    checkpoint_keys = (
        *ResNetDetector.checkpoint_keys,
        (r"^(mask_head\..*)\.conv\.(weight|bias)$", r"\1.\2"),
        (r"\.gff_convs\.2\.", ".graph."),
        (r"\.attention_(\d+)\.", r".heads.\1."),
        (r"\.fuse_conv\.0\.", ".fuse."),
        (r"\.fuse_conv\.1\.dilation_conv_", ".dilated."),
        (r"\.fuse_conv\.1\.merge_conv\.", ".merge."),
    )

    def __init__(self, options: WaterMaskOptions, setup: Setup) -> None:
        backbone = ResNet(options.backbone, options.backbone_width, pretrained=setup.pretrained)
        mask_head = WaterMaskHead(setup.classes, options.pyramid_width, options.graph_heads)
        super().__init__(backbone, setup.classes, settings_from(options), mask_head)
