"""DDRNet-23-slim: a spatial and a context branch that exchange features twice."""

from __future__ import annotations

from typing import TYPE_CHECKING

from torch import Tensor, nn

from harness.nn import IGNORE, SemanticNetwork, State, load_strictly, rename
from methods.parts.bilateral import BNConv, Bottleneck, Head, Pyramid, basic_stage, load_classifier_weights, stem
from methods.parts.hard_pixels import mean_of_hardest, pixel_losses
from methods.parts.layers import ConvBN, narrow, resize

if TYPE_CHECKING:
    from harness import Setup
    from methods.ddrnet import DDRNetOptions

MMSEG_BACKBONE = [
    (r"_branch_layers\.", "."),
    (r"downsample\.0\.", "downsample.conv."),
    (r"downsample\.1\.", "downsample.bn."),
]
MMSEG_HEADS = [
    (r"^decode_head\.conv_seg\.", "head.classifier."),
    (r"^decode_head\.aux_cls_seg\.", "auxiliary.classifier."),
    (r"^decode_head\.head\.", "head."),
    (r"^decode_head\.aux_head\.", "auxiliary."),
    (r"^(head|auxiliary)\.0\.", r"\1.conv."),
    (r"^(head|auxiliary)\.1\.", r"\1.norm."),
]


class CascadedPyramid(Pyramid):
    """DAPPM: each pooled scale is added to the result of the finer one before its 3x3 convolution."""

    def __init__(self, inputs: int, width: int, outputs: int) -> None:
        super().__init__(inputs, width, outputs)
        self.processes = nn.ModuleList(BNConv(width, width, 3) for _ in range(4))

    def mix(self, own: Tensor, pooled: list[Tensor]) -> list[Tensor]:
        maps = [own]
        for process, coarser in zip(self.processes, pooled, strict=True):
            maps.append(process(maps[-1] + coarser))
        return maps[1:]


class Backbone(nn.Module):
    def __init__(self, c: int) -> None:
        """`c` is the stem's width, of which all others are multiples."""
        super().__init__()
        self.stem = stem(c)
        self.context = nn.ModuleList(
            [
                basic_stage(2 * c, 4 * c, stride=2),
                basic_stage(4 * c, 8 * c, stride=2),
                nn.Sequential(Bottleneck(8 * c, 16 * c, stride=2)),
            ]
        )
        self.spatial = nn.ModuleList(
            [basic_stage(2 * c, 2 * c), basic_stage(2 * c, 2 * c), nn.Sequential(Bottleneck(2 * c, 4 * c))]
        )
        self.compression_1 = ConvBN(4 * c, 2 * c, activation=None)
        self.compression_2 = ConvBN(8 * c, 2 * c, activation=None)
        self.down_1 = ConvBN(2 * c, 4 * c, 3, stride=2, activation=None)
        self.down_2 = nn.Sequential(
            ConvBN(2 * c, 4 * c, 3, stride=2), ConvBN(4 * c, 8 * c, 3, stride=2, activation=None)
        )
        self.spp = CascadedPyramid(16 * c, 4 * c, 4 * c)

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """Both branches added up, and the spatial one after the first exchange; each at stride 8."""
        context = spatial = self.stem(images)
        size = spatial.shape[-2:]
        exchanged = []
        for stage, (compress, down) in enumerate(
            [(self.compression_1, self.down_1), (self.compression_2, self.down_2)]
        ):
            context, spatial = self.context[stage](context), self.spatial[stage](spatial)
            exchanged.append(spatial + resize(compress(context.relu()), size))
            context = (context + down(spatial.relu())).relu_()
            spatial = exchanged[-1].relu()
        return self.spatial[2](spatial) + resize(self.spp(self.context[2](context)), size), exchanged[0]


class DDRNet(SemanticNetwork):
    training_only = ("auxiliary",)

    def __init__(self, options: DDRNetOptions, setup: Setup) -> None:
        super().__init__()
        c = narrow(32, options.width)
        self.backbone = Backbone(c)
        self.head = Head(4 * c, 2 * c, setup.classes)
        self.auxiliary = Head(2 * c, 2 * c, setup.classes)

    def forward(self, images: Tensor) -> Tensor:
        return self.head(self.backbone(images)[0])

    def loss(self, images: Tensor, labels: Tensor) -> dict[str, Tensor]:
        fused, spatial = self.backbone(images)
        valid = labels != IGNORE
        return {
            "mask": mean_of_hardest(pixel_losses(self.head(fused), labels), valid),
            "auxiliary": 0.4 * mean_of_hardest(pixel_losses(self.auxiliary(spatial), labels), valid),
        }

    def load_pretrained(self, role: str, state: State) -> None:
        load_classifier_weights(self.backbone, rename(state, MMSEG_BACKBONE), optional=["spp."])

    def import_checkpoint(self, state: State) -> None:
        load_strictly(self, rename(state, MMSEG_BACKBONE + MMSEG_HEADS))
