"""PIDNet-S: branches for detail (P), context (I) and boundaries (D), where D decides how P and I are mixed."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn

from harness.nn import IGNORE, SemanticNetwork, State, load_strictly, rename
from methods.parts.bilateral import (
    BasicBlock,
    BNConv,
    Bottleneck,
    Head,
    Pyramid,
    basic_stage,
    load_classifier_weights,
    stem,
)
from methods.parts.hard_pixels import mean_of_hardest, pixel_losses
from methods.parts.layers import ConvBN, narrow, resize
from methods.pidnet.boundary import boundary_loss

if TYPE_CHECKING:
    from harness import Setup
    from methods.pidnet import PIDNetOptions

SURE_BOUNDARY = math.log(0.8 / 0.2)
"""The logit of a boundary probability of 0.8."""

MMSEG_BACKBONE = [(r"_branch_layers\.", "_branch.")]
MMSEG_HEADS = [
    (r"^decode_head\.conv_seg\.", "head.classifier."),
    (r"^decode_head\.([pd])_cls_seg\.", r"\1_head.classifier."),
    (r"^decode_head\.(i_)?", ""),
]


class ParallelPyramid(Pyramid):
    """PAPPM: each pooled scale is added to the unpooled one, and one grouped convolution takes all four."""

    def __init__(self, inputs: int, width: int, outputs: int) -> None:
        super().__init__(inputs, width, outputs)
        self.processes = BNConv(4 * width, 4 * width, 3, groups=4)

    def mix(self, own: Tensor, pooled: list[Tensor]) -> list[Tensor]:
        return [self.processes(torch.cat([own + coarser for coarser in pooled], 1))]


class Pag(nn.Module):
    """Pixel-attention-guided fusion: P takes in I at the pixels where the two agree."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.f_i = ConvBN(channels, channels // 2, activation=None)
        self.f_p = ConvBN(channels, channels // 2, activation=None)

    def forward(self, p: Tensor, i: Tensor) -> Tensor:
        size = p.shape[-2:]
        agreement = (self.f_p(p) * resize(self.f_i(i), size)).sum(1, keepdim=True).sigmoid()
        return p + (resize(i, size) - p) * agreement


class LightBag(nn.Module):
    """Boundary-attention-guided fusion: trust P on boundaries and I elsewhere."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.f_p = ConvBN(channels, channels, activation=None)
        self.f_i = ConvBN(channels, channels, activation=None)

    def forward(self, p: Tensor, i: Tensor, d: Tensor) -> Tensor:
        boundary = d.sigmoid()
        return self.f_p(p.addcmul(1 - boundary, i)) + self.f_i(i.addcmul(boundary, p))


class Backbone(nn.Module):
    def __init__(self, c: int) -> None:
        """`c` is the stem's width, of which all others are multiples."""
        super().__init__()
        self.stem = stem(c)
        self.i_branch = nn.ModuleList(
            [
                basic_stage(2 * c, 4 * c, blocks=3, stride=2),
                basic_stage(4 * c, 8 * c, blocks=3, stride=2),
                nn.Sequential(Bottleneck(8 * c, 16 * c, stride=2), Bottleneck(16 * c, 16 * c)),
            ]
        )
        self.p_branch = nn.ModuleList(
            [basic_stage(2 * c, 2 * c), basic_stage(2 * c, 2 * c), nn.Sequential(Bottleneck(2 * c, 4 * c))]
        )
        self.d_branch = nn.ModuleList(
            [BasicBlock(2 * c, c), nn.Sequential(Bottleneck(c, 2 * c)), nn.Sequential(Bottleneck(2 * c, 4 * c))]
        )
        self.compression_1 = ConvBN(4 * c, 2 * c, activation=None)
        self.compression_2 = ConvBN(8 * c, 2 * c, activation=None)
        self.pag_1 = Pag(2 * c)
        self.pag_2 = Pag(2 * c)
        self.diff_1 = ConvBN(4 * c, c, 3, activation=None)
        self.diff_2 = ConvBN(8 * c, 2 * c, 3, activation=None)
        self.spp = ParallelPyramid(16 * c, 3 * c, 4 * c)
        self.dfm = LightBag(4 * c)

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The three branches fused, P after its first stage and D after its second; each at stride 8."""
        x = self.stem(images)
        size = x.shape[-2:]

        i = self.i_branch[0](x).relu_()
        early_p = self.pag_1(self.p_branch[0](x), self.compression_1(i))
        d = self.d_branch[0](x) + resize(self.diff_1(i), size)

        i = self.i_branch[1](i).relu_()
        p = self.pag_2(self.p_branch[1](early_p.relu()), self.compression_2(i))
        d = self.d_branch[1](d.relu_()) + resize(self.diff_2(i), size)

        i = resize(self.spp(self.i_branch[2](i)), size)
        return self.dfm(self.p_branch[2](p.relu_()), i, self.d_branch[2](d.relu())), early_p, d


class PIDNet(SemanticNetwork):
    training_only = ("p_head", "d_head")
    align_corners = True

    def __init__(self, options: PIDNetOptions, setup: Setup) -> None:
        super().__init__()
        c = narrow(32, options.width)
        self.backbone = Backbone(c)
        self.head = Head(4 * c, 4 * c, setup.classes, dropout=0.1)
        self.p_head = Head(2 * c, 4 * c, setup.classes)
        self.d_head = Head(2 * c, c, 1)

    def forward(self, images: Tensor) -> Tensor:
        return self.head(self.backbone(images)[0])

    def loss(self, images: Tensor, labels: Tensor) -> dict[str, Tensor]:
        fused, p, d = self.backbone(images)
        valid = labels != IGNORE
        losses = pixel_losses(self.head(fused), labels, self.align_corners)
        boundary = resize(self.d_head(d).float(), labels.shape[-2:], self.align_corners).squeeze(1)
        return {
            "mask": mean_of_hardest(losses, valid),
            "auxiliary": 0.4 * pixel_losses(self.p_head(p), labels, self.align_corners).mean(),
            "boundary": 20 * boundary_loss(boundary, labels),
            "mask_at_boundary": mean_of_hardest(losses, valid & (boundary > SURE_BOUNDARY)),
        }

    def load_pretrained(self, role: str, state: State) -> None:
        for_segmentation = ["d_branch.", "diff_", "pag_", "spp.", "dfm."]
        load_classifier_weights(self.backbone, rename(state, MMSEG_BACKBONE), optional=for_segmentation)

    def import_checkpoint(self, state: State) -> None:
        load_strictly(self, rename(state, MMSEG_BACKBONE + MMSEG_HEADS))
