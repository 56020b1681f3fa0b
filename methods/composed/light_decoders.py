"""The decoders that consist of 1x1 layers: SegFormer's and MAA. Each maps four feature maps to (B, K, h, w) logits."""

from collections.abc import Iterable
from typing import cast

import torch
from torch import Tensor, nn

from harness.nn import declare_macs
from methods.composed.resized_convolution import fuse
from methods.parts.convolution import convolve
from methods.parts.layers import Classifier, ConvBN, resize
from methods.parts.resizing import sum_resized


class SegFormerDecoder(nn.Module):
    """A linear layer per scale, resizing to the finest, concatenation from the coarsest on, and a 1x1 ConvBN."""

    def __init__(self, channels: tuple[int, ...], width: int, classes: int) -> None:
        super().__init__()
        self.projections = nn.ModuleList(nn.Linear(inputs, width) for inputs in channels)
        self.fuse = ConvBN(len(channels) * width, width)
        self.classifier = Classifier(width, classes)
        self.classifier.reset_parameters()

    def forward(self, maps: list[Tensor]) -> Tensor:
        # All before the BatchNorm is linear, so each scale's two layers become one, which precedes the resizing.
        size = maps[0].shape[-2:]
        shares = reversed(self.fuse.conv.weight.flatten(1).chunk(len(maps), 1))
        projections = cast(Iterable[nn.Linear], self.projections)
        kernels = [
            (share @ one.weight, (share * one.bias).sum(1)) for share, one in zip(shares, projections, strict=True)
        ]
        folding = sum(weight.numel() * len(weight) for weight, _ in kernels)
        declare_macs(maps[0][:, 0].numel() * self.fuse.conv.weight.numel(), spent=folding)
        finest, *others = (convolve(x, w[..., None, None], b) for x, (w, b) in zip(maps, kernels, strict=True))
        total = finest.add_(sum_resized(others, size))
        return self.classifier(self.fuse.finish(total))


class MmsegSegFormerDecoder(nn.Module):
    """mmsegmentation's version: a ConvBN with ReLU per scale, and concatenation from the finest on."""

    def __init__(self, channels: tuple[int, ...], width: int, classes: int) -> None:
        super().__init__()
        self.convs = nn.ModuleList(ConvBN(inputs, width) for inputs in channels)
        self.fuse = ConvBN(len(channels) * width, width)
        self.classifier = Classifier(width, classes)

    def forward(self, maps: list[Tensor]) -> Tensor:
        projected = [conv(x) for conv, x in zip(self.convs, maps, strict=True)]
        return self.classifier(fuse(self.fuse, projected, maps[0].shape[-2:]))


class MaaDecoder(nn.Module):
    """Multi-scale Aggregation Attention: gates from each scale weigh the values of the scales, at half the finest."""

    def __init__(self, channels: tuple[int, ...], width: int, classes: int) -> None:
        super().__init__()
        self.values = nn.ModuleList(ConvBN(inputs, width, bias=True, activation=None) for inputs in channels)
        self.gates = nn.ModuleList(ConvBN(inputs, width, bias=True, activation=torch.sigmoid) for inputs in channels)
        self.fuse = ConvBN(width, width, bias=True)
        for layer in self.modules():
            if isinstance(layer, nn.Conv2d):
                layer.reset_parameters()
        self.classifier = Classifier(width, classes)

    def forward(self, maps: list[Tensor]) -> Tensor:
        size = (maps[0].shape[-2] // 2, maps[0].shape[-1] // 2)
        maps = [resize(maps[0], size), resize(maps[1], size), *maps[2:]]
        e1, e2, e3, e4 = (resize(value(x), size) for value, x in zip(self.values, maps, strict=True))
        g1, g2, g3, g4 = (resize(gate(x), size) for gate, x in zip(self.gates, maps, strict=True))
        return self.classifier(self.fuse(e4.addcmul(g4, e3).addcmul(g1 * g2 * g3, e1 + e2)))
