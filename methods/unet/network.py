"""U-Net as mmsegmentation has it (S5-D16): BatchNorm, padded convolutions, bilinear upsampling and an FCN head."""

from __future__ import annotations

from itertools import pairwise
from typing import TYPE_CHECKING

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from harness.nn import SemanticNetwork, State, cross_entropy, declare_macs, load_strictly, rename
from methods.parts.layers import AuxiliaryHead, ConvBN, narrow, resize

if TYPE_CHECKING:
    from harness import Setup
    from methods.unet import UNetOptions

MMSEG = [
    (r"^backbone\.encoder\.(\d)\.\d\.convs\.", r"encoder.\1."),
    (r"^backbone\.decoder\.(\d)\.conv_block\.", r"decoder.\1."),
    (r"^backbone\.decoder\.(\d)\.upsample\.interp_upsample\.1\.", r"decoder.\1.reduce."),
    (r"^decode_head\.", "head."),
    (r"^auxiliary_head\.", "auxiliary."),
    (r"\.conv_seg\.", ".classifier."),
]


def two_convolutions(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(ConvBN(inputs, outputs, 3), ConvBN(outputs, outputs, 3))


class Up(nn.Module):
    """Brings the deeper map to the size and width of the skipped one, and merges the two."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.reduce = ConvBN(2 * width, width)
        self.convs = two_convolutions(2 * width, width)

    def forward(self, skip: Tensor, deep: Tensor) -> Tensor:
        # A 1x1 convolution commutes with resizing. BatchNorm's statistics do not, so it stays after.
        reduced = self.reduce.conv(deep)
        enlarged = resize(reduced, skip.shape[-2:])
        declare_macs((enlarged.numel() - reduced.numel()) * deep.shape[1])
        return self.convs(torch.cat([skip, self.reduce.finish(enlarged)], 1))


class UNet(SemanticNetwork):
    training_only = ("auxiliary",)

    def __init__(self, options: UNetOptions, setup: Setup) -> None:
        super().__init__()
        base = narrow(64, options.width)
        widths = [base * 2**level for level in range(5)]
        self.encoder = nn.ModuleList(two_convolutions(*pair) for pair in pairwise([3, *widths]))
        self.decoder = nn.ModuleList(Up(width) for width in widths[:-1])
        self.head = AuxiliaryHead(base, base, setup.classes)
        self.auxiliary = AuxiliaryHead(2 * base, base, setup.classes)

    def features(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """The decoder's maps at strides 1 and 2."""
        maps = [self.encoder[0](images)]
        for level in self.encoder[1:]:
            maps.append(level(F.max_pool2d(maps[-1], 2, ceil_mode=True)))
        x = maps.pop()
        for up in reversed(self.decoder[1:]):
            x = up(maps.pop(), x)
        return self.decoder[0](maps.pop(), x), x

    def forward(self, images: Tensor) -> Tensor:
        return self.head(self.features(images)[0])

    def loss(self, images: Tensor, labels: Tensor) -> dict[str, Tensor]:
        full, half = self.features(images)
        return {
            "mask": cross_entropy(self.head(full), labels),
            "auxiliary": 0.4 * cross_entropy(self.auxiliary(half), labels),
        }

    def import_checkpoint(self, state: State) -> None:
        load_strictly(self, rename(state, MMSEG))
