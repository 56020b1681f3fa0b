"""The box and mask heads of one QueryInst stage. Parameters have MMDetection's names where that reads well."""

import math

import torch.nn.functional as F
from torch import Tensor, nn

from methods.parts.detection.mask_branch import doubled_logits
from methods.parts.layers import ConvBN
from methods.parts.queries.transformer import Attention, as_map, init_matrices, perceptron, tokens

BOX_ROI, MASK_ROI = 7, 14
PRIOR = 0.01
"""The probability of every class before training."""


def _tower(channels: int, depth: int) -> nn.Sequential:
    blocks = [(nn.Linear(channels, channels, bias=False), nn.LayerNorm(channels), nn.ReLU()) for _ in range(depth)]
    return nn.Sequential(*(layer for block in blocks for layer in block))


class DynamicConv(nn.Module):
    """Two 1x1 convolutions of a region, whose kernels its query generates."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.inner = channels // 4
        self.dynamic_layer = nn.Linear(channels, 2 * channels * self.inner)
        self.norm_in = nn.LayerNorm(self.inner)
        self.norm_out = nn.LayerNorm(channels)

    def forward(self, queries: Tensor, regions: Tensor) -> Tensor:
        """(N, side * side, C), from (N, C) queries and (N, C, side, side) regions."""
        first, second = self.dynamic_layer(queries).chunk(2, 1)
        x = F.relu_(self.norm_in(tokens(regions) @ first.unflatten(1, (-1, self.inner))))
        return F.relu_(self.norm_out(x @ second.unflatten(1, (self.inner, -1))))


class BoxHead(nn.Module):
    def __init__(self, classes: int, channels: int) -> None:
        super().__init__()
        self.attention = Attention(channels)
        self.attention_norm = nn.LayerNorm(channels)
        self.dynamic = DynamicConv(channels)
        self.fc_layer = nn.Linear(BOX_ROI * BOX_ROI * channels, channels)
        self.fc_norm = nn.LayerNorm(channels)
        self.dynamic_norm = nn.LayerNorm(channels)
        self.ffn = perceptron(channels, 8 * channels, channels)
        self.ffn_norm = nn.LayerNorm(channels)
        self.cls_fcs = _tower(channels, 1)
        self.fc_cls = nn.Linear(channels, classes)
        self.reg_fcs = _tower(channels, 3)
        self.fc_reg = nn.Linear(channels, 4)
        init_matrices(self)
        nn.init.constant_(self.fc_cls.bias, math.log(PRIOR / (1 - PRIOR)))
        nn.init.zeros_(self.fc_reg.bias)

    def forward(self, queries: Tensor, regions: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Takes (B, Q, C) queries and their (B * Q, C, 7, 7) regions.

        Gives the queries for the mask head, those for the next stage, float32 class logits, and box deltas.
        """
        attended = self.attention_norm(queries + self.attention(queries, queries, queries))
        seen = self.fc_layer(self.dynamic(attended.flatten(0, 1), regions).flatten(1))
        x = self.dynamic_norm(attended + F.relu_(self.fc_norm(seen)).view(attended.shape))
        x = self.ffn_norm(x + self.ffn(x))
        return attended, x, self.fc_cls(self.cls_fcs(x)).float(), self.fc_reg(self.reg_fcs(x))


class MaskHead(nn.Module):
    def __init__(self, classes: int, channels: int) -> None:
        super().__init__()
        self.dynamic = DynamicConv(channels)
        self.convs = nn.Sequential(*(ConvBN(channels, channels, 3) for _ in range(4)))
        self.upsample = nn.ConvTranspose2d(channels, channels, 2, 2)
        self.conv_logits = nn.Conv2d(channels, classes, 1)
        init_matrices(self)
        assert self.conv_logits.bias is not None
        nn.init.zeros_(self.conv_logits.bias)

    def forward(self, queries: Tensor, regions: Tensor, labels: Tensor, sources: Tensor | None = None) -> Tensor:
        """(N, 28, 28) float32 logits of (N,) labels, from (M, C) queries and (M, C, 14, 14) regions.

        `sources` is each label's query. Without it they go in pairs.
        """
        x = self.convs(as_map(self.dynamic(queries, regions), MASK_ROI, MASK_ROI))
        if sources is None:
            return doubled_logits(x, self.upsample, self.conv_logits, labels)
        return self.conv_logits(self.upsample(x).relu_())[sources, labels].float()
