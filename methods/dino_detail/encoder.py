"""DINOv2 with registers, giving the tokens of several depths as one map."""

import torch
from timm.models.vision_transformer import VisionTransformer
from torch import Tensor

from methods.dino_detail.variants import BLOCKS, Variant

PATCH = 14
PRETRAINED_SIZE = 518
TAPS = (3, 6, 9, 12)
"""The blocks, counted from 1, whose outputs the decoder gets."""


class Dinov2(VisionTransformer):
    """Takes images of any size whose sides are multiples of PATCH."""

    def __init__(self, variant: Variant) -> None:
        super().__init__(
            img_size=PRETRAINED_SIZE,
            patch_size=PATCH,
            embed_dim=variant.width,
            depth=BLOCKS,
            num_heads=variant.heads,
            init_values=1.0,
            reg_tokens=4,
            no_embed_class=True,
            num_classes=0,
            dynamic_img_size=True,
        )
        self.channels = len(TAPS) * variant.width

    def tune_only(self, last_blocks: int) -> None:
        self.requires_grad_(False)
        self.blocks[BLOCKS - last_blocks :].requires_grad_(True)
        self.norm.requires_grad_(True)

    def forward(self, images: Tensor) -> Tensor:  # type: ignore[override]
        """(B, channels, H / PATCH, W / PATCH), channels-last."""
        taps = [tap - 1 for tap in TAPS]
        states = self.forward_intermediates(images, taps, norm=True, output_fmt="NLC", intermediates_only=True)
        grid = [side // PATCH for side in images.shape[-2:]]
        return torch.cat(list(states), -1).unflatten(1, grid).permute(0, 3, 1, 2)  # type: ignore[arg-type]
