"""UISS-Net: a U-Net decoder, whose skips are refined by the level below, on two fused encoders."""

from __future__ import annotations

from typing import TYPE_CHECKING

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from harness.nn import IGNORE, SemanticNetwork, State, declare_macs
from methods.parts.convolution import Conv2d, convolve
from methods.parts.dice import dice_loss
from methods.parts.layers import narrow, resize
from methods.uiss_net.encoder import Encoder

if TYPE_CHECKING:
    from harness import Setup
    from methods.uiss_net import UISSNetOptions

STRIDE = 32


def doubled(x: Tensor) -> Tensor:
    return resize(x, (2 * x.shape[2], 2 * x.shape[3]), align_corners=True)


def two_convolutions(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(
        Conv2d(inputs, outputs, 3, padding=1),
        nn.ReLU(inplace=True),
        Conv2d(outputs, outputs, 3, padding=1),
        nn.ReLU(inplace=True),
    )


def convolve_enlarged(x: Tensor, weight: Tensor, bias: Tensor | None, like: Tensor) -> Tensor:
    """A 1x1 convolution of `x` resized to the size of `like`, computed before resizing."""
    small = convolve(x, weight, bias)
    enlarged = resize(small, like.shape[-2:])
    declare_macs((enlarged.numel() - small.numel()) * x.shape[1])
    return enlarged


class RefinedSkip(nn.Module):
    """A 1x1 convolution and ReLU over the resized deeper map and the skip. A wider deep map is first narrowed."""

    def __init__(self, skip: int, deep: int) -> None:
        super().__init__()
        self.reduce = nn.Conv2d(deep, skip, 1) if deep != skip else None
        self.merge = nn.Conv2d(2 * skip, skip, 1)

    def forward(self, skip: Tensor, deep: Tensor) -> Tensor:
        if self.reduce is not None:
            deep = convolve_enlarged(deep, self.reduce.weight, self.reduce.bias, skip).relu_()
        of_deep, of_skip = self.merge.weight.chunk(2, 1)
        return (convolve_enlarged(deep, of_deep, None, skip) + convolve(skip, of_skip, self.merge.bias)).relu_()


class Up(nn.Module):
    def __init__(self, skip: int, deep: int, outputs: int, refine: bool = True) -> None:
        super().__init__()
        self.refine = RefinedSkip(skip, deep) if refine else None
        self.convs = two_convolutions(skip + deep, outputs)

    def forward(self, skip: Tensor, deep: Tensor) -> Tensor:
        if self.refine is not None:
            skip = self.refine(skip, deep)
        return self.convs(torch.cat([skip, doubled(deep)], 1))


class Decoder(nn.Module):
    def __init__(self, channels: list[int], classes: int) -> None:
        super().__init__()
        base = channels[0]
        self.levels = nn.ModuleList(
            [
                Up(channels[3], channels[4], 8 * base, refine=False),
                Up(channels[2], 8 * base, 4 * base),
                Up(channels[1], 4 * base, 2 * base),
                Up(channels[0], 2 * base, base),
            ]
        )
        self.last = two_convolutions(base, base)
        # No layer here normalises, and torch's default weights would shrink the deepest map 2.4 times in each of ten.
        for layer in self.modules():
            if isinstance(layer, nn.Conv2d):
                nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")
        self.classifier = Conv2d(base, classes, 1)

    def forward(self, maps: list[Tensor]) -> Tensor:
        x, *skips = reversed(maps)
        for level, skip in zip(self.levels, skips, strict=True):
            x = level(skip, x)
        return self.classifier(self.last(doubled(x)))


class UISSNet(SemanticNetwork):
    def __init__(self, options: UISSNetOptions, setup: Setup) -> None:
        super().__init__()
        self.encoder = Encoder(narrow(64, options.backbone_width) / 64, setup.pretrained)
        self.decoder = Decoder(self.encoder.channels, setup.classes)

    def forward(self, images: Tensor) -> Tensor:
        height, width = images.shape[-2:]
        padded = F.pad(images, (0, -width % STRIDE, 0, -height % STRIDE))
        return self.decoder(self.encoder(padded))[:, :, :height, :width]

    def loss(self, images: Tensor, labels: Tensor) -> dict[str, Tensor]:
        log_probabilities = self(images).float().log_softmax(1)
        summed = F.nll_loss(log_probabilities, labels, ignore_index=IGNORE, reduction="none").sum()
        return {
            "mask": summed / (labels != IGNORE).sum().clamp(min=1),
            "dice": dice_loss(log_probabilities.exp(), labels),
        }

    def load_pretrained(self, role: str, state: State) -> None:
        self.encoder.trunk.load_imagenet(state)
