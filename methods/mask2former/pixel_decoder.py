"""Mask2Former's pixel decoder: deformable attention over strides 32, 16 and 8, then one top-down step to stride 4."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from methods.mask2former.deformable import LEVELS, DeformableLayer, Layout
from methods.parts.convolution import Conv2d
from methods.parts.layers import resize
from methods.parts.queries.transformer import as_map, tokens

GROUPS = 32


class ConvGN(nn.Module):
    def __init__(self, inputs: int, outputs: int, kernel: int = 1, bias: bool = False) -> None:
        super().__init__()
        self.conv = Conv2d(inputs, outputs, kernel, padding=kernel // 2, bias=bias)
        self.gn = nn.GroupNorm(GROUPS, outputs)

    def forward(self, x: Tensor) -> Tensor:
        return self.gn(self.conv(x))


class PixelDecoder(nn.Module):
    def __init__(self, inputs: Sequence[int], channels: int, layers: int) -> None:
        super().__init__()
        self.input_convs = nn.ModuleList(ConvGN(width, channels, bias=True) for width in reversed(inputs[1:]))
        self.level_encoding = nn.Embedding(LEVELS, channels)
        self.layers = nn.ModuleList(DeformableLayer(channels, 4 * channels) for _ in range(layers))
        self.lateral_conv = ConvGN(inputs[0], channels)
        self.output_conv = ConvGN(channels, channels, 3)
        self.mask_feature = Conv2d(channels, channels, 1)
        for name, layer in self.named_modules():
            if isinstance(layer, nn.Conv2d):
                if name.startswith("input_convs"):
                    nn.init.xavier_uniform_(layer.weight)
                else:
                    nn.init.kaiming_uniform_(layer.weight, a=1)
                if layer.bias is not None:
                    nn.init.zeros_(layer.bias)

    def forward(self, stages: Sequence[Tensor], positions: list[Tensor]) -> tuple[Tensor, list[Tensor]]:
        """From the backbone's four maps, the (B, C, H/4, W/4) mask features and the three levels as tokens.

        The levels, and their (1, N, C) `positions`, go from coarse to fine.
        """
        maps = [conv(stage) for conv, stage in zip(self.input_convs, reversed(stages[1:]), strict=True)]
        shapes = [(level.shape[2], level.shape[3]) for level in maps]
        x = torch.cat([tokens(level) for level in maps], 1)
        position = torch.cat([sine + own for sine, own in zip(positions, self.level_encoding.weight, strict=True)], 1)
        layout = Layout(len(x), shapes, x.device)
        for layer in self.layers:
            x = layer(x, position, layout)
        levels = list(x.split([height * width for height, width in shapes], 1))
        lateral = self.lateral_conv(stages[0])
        merged = lateral + resize(as_map(levels[-1].contiguous(), *shapes[-1]), lateral.shape[2:])
        return self.mask_feature(F.relu_(self.output_conv(merged))), levels
