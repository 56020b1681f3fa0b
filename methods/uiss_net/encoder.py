"""UISS-Net's two encoders and their fusion."""

from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from methods.parts.layers import ConvBN
from methods.parts.resnet import ResNet


class Trunk(ResNet):
    """ResNet-50 whose max-pool has no padding, and which also gives the stem's map: five, at strides 2 to 32."""

    def __init__(self, width: float, pretrained: bool) -> None:
        super().__init__("resnet50", width, pretrained=pretrained, norm="trained", frozen_stages=0)
        self.channels = [self.conv1.out_channels, *self.channels]

    def forward(self, pixels: Tensor) -> list[Tensor]:
        maps = [self.bn1(self.conv1(pixels)).relu_()]
        x = F.max_pool2d(maps[0], 3, 2, ceil_mode=True)
        for stage in self.stages():
            x = stage(x)
            maps.append(x)
        return maps


class SqueezeExcitation(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.squeeze = nn.Linear(channels, channels // 4, bias=False)
        self.excite = nn.Linear(channels // 4, channels, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        return x * self.excite(self.squeeze(x.mean((2, 3))).relu()).sigmoid()[:, :, None, None]


class Ghost(nn.Module):
    """Half of the channels come from a 3x3 convolution, and the rest from a depthwise 5x5 one of those."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        half = outputs // 2
        self.primary = ConvBN(inputs, half, 3, activation=F.silu)
        self.cheap = ConvBN(half, half, 5, groups=half, activation=F.silu)

    def forward(self, x: Tensor) -> Tensor:
        x = self.primary(x)
        return torch.cat([x, self.cheap(x)], 1)


class GhostEncoder(nn.Module):
    """From the image to maps at strides 2 to 16, as wide as the trunk's."""

    def __init__(self, base: int) -> None:
        super().__init__()
        widths = [base // 2, base, 2 * base, 4 * base, 8 * base, 16 * base]
        self.ghosts = nn.ModuleList(Ghost(*pair) for pair in pairwise([3, *widths]))

    def forward(self, images: Tensor) -> list[Tensor]:
        # The authors' ReLUs work in place, and so reach the first two maps that they hand on, but not the third.
        first = self.ghosts[1](F.max_pool2d(self.ghosts[0](images), 2).relu()).relu_()
        second = self.ghosts[3](F.max_pool2d(self.ghosts[2](first), 2).relu()).relu_()
        third = self.ghosts[4](F.max_pool2d(second, 2))
        return [first, second, third, self.ghosts[5](F.max_pool2d(third, 2).relu())]


class Encoder(nn.Module):
    """Gives four fused maps at strides 2 to 16 and the trunk's last map. Sides must be multiples of 32."""

    def __init__(self, width: float, pretrained: bool) -> None:
        super().__init__()
        self.trunk = Trunk(width, pretrained)
        self.channels = self.trunk.channels
        self.attention = nn.ModuleList(SqueezeExcitation(channels) for channels in self.channels)
        self.ghost = GhostEncoder(self.channels[0])
        self.fusions = nn.ModuleList(ConvBN(2 * c, c, 3, bias=True, activation=None) for c in self.channels[:-1])

    def forward(self, images: Tensor) -> list[Tensor]:
        *skips, deepest = (attend(x) for attend, x in zip(self.attention, self.trunk(images), strict=True))
        pairs = zip(skips, self.ghost(images), strict=True)
        return [*(fuse(torch.cat(pair, 1)) for fuse, pair in zip(self.fusions, pairs, strict=True)), deepest]
