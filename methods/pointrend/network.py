"""PointRend (Kirillov et al., CVPR 2020) as MMDetection builds it."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from harness import Setup
from harness.nn import State
from methods.parts.detection.resnet_detector import ResNetDetector, settings_from
from methods.parts.resnet import FrozenNorm, ResNet
from methods.pointrend.head import PointRendHead

if TYPE_CHECKING:
    from methods.pointrend import PointRendOptions


class PointRend(ResNetDetector):
    checkpoint_keys = (
        (r"^roi_head\.mask_head\.", "mask_head.coarse."),
        (r"^roi_head\.point_head\.", "mask_head.point."),
        (r"^(mask_head\..*)\.conv\.", r"\1."),
        *ResNetDetector.checkpoint_keys,
    )

    def __init__(self, options: PointRendOptions, setup: Setup) -> None:
        backbone = ResNet(
            options.backbone, options.backbone_width, pretrained=setup.pretrained, stride_in_1x1=options.caffe
        )
        for module in backbone.modules():
            if isinstance(module, FrozenNorm):
                module.requires_grad_(False)
        mask_head = PointRendHead(setup.classes, options.pyramid_width, options.fc_width)
        super().__init__(backbone, setup.classes, replace(settings_from(options), low_quality=True), mask_head)
        self.caffe = options.caffe

    def load_pretrained(self, role: str, state: State) -> None:
        super().load_pretrained(role, state)
        self._turn_stem_to_rgb()

    def import_checkpoint(self, state: State) -> None:
        """The point head's layers are stored as one-dimensional convolutions."""
        super().import_checkpoint({key: t.squeeze(2) if t.ndim == 3 else t for key, t in state.items()})
        self._turn_stem_to_rgb()

    def _turn_stem_to_rgb(self) -> None:
        """Caffe's weights expect BGR."""
        if self.caffe:
            kernel = self.backbone.conv1.weight.detach()
            kernel.copy_(kernel.flip(1))
