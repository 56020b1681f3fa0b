"""RDPNet's mask decoder, which pools every box from all pyramid levels and merges them from coarse to fine."""

from collections.abc import Sequence

from torch import Tensor, nn

from methods.parts.convolution import Conv2d
from methods.parts.detection.mask_branch import own_class
from methods.parts.detection.pyramid import Pyramid
from methods.parts.layers import init_convolutions, resize
from methods.rdpnet.boxes import as_half_pixel_rois
from methods.rdpnet.fcos import CHANNELS_PER_GROUP
from methods.rdpnet.pyramid import STRIDES

POOLED_SIDES = (32, 16, 8, 4, 4)
MASK_SIDE = POOLED_SIDES[0]


def _block(inputs: int, width: int, kernel: int) -> nn.Sequential:
    return nn.Sequential(
        Conv2d(inputs, width, kernel, padding=kernel // 2, bias=False),
        nn.GroupNorm(width // CHANNELS_PER_GROUP, width),
        nn.ReLU(inplace=True),
    )


class MaskDecoder(nn.Module):
    class_slots = {"logits": (1, 1)}

    def __init__(self, inputs: int, width: int, classes: int) -> None:
        super().__init__()
        self.reductions = nn.ModuleList(_block(inputs, width, 1) for _ in STRIDES)
        self.blocks = nn.ModuleList(_block(width, width, 3) for _ in STRIDES[1:])
        # The published network has a channel for the background, first, which nothing reads.
        self.logits = Conv2d(width, classes + 1, 1)
        init_convolutions(self)

    def forward(self, levels: Sequence[Tensor], rois: Tensor, labels: Tensor) -> Tensor:
        """(N, 32, 32) float32 logits of the (N,) labels, within (N, 5) RoIs of the input frame."""
        pooled = [
            Pyramid([reduce(level)], [stride]).align(as_half_pixel_rois(rois, stride), side, ratio=2)
            for level, reduce, side, stride in zip(levels, self.reductions, POOLED_SIDES, STRIDES, strict=True)
        ]
        x = pooled.pop()
        for block, finer in zip(self.blocks, reversed(pooled), strict=True):
            x = block(finer + resize(x, finer.shape[-2:]))
        return own_class(self.logits(x), labels + 1)
