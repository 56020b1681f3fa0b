"""What DDRNet and PIDNet share. Both keep a branch at stride 8 beside a context branch that goes down to stride 64.

Children are named as in mmsegmentation's checkpoints. A stage ends without a ReLU, which its reader applies.
"""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from harness.nn import State, load_strictly
from methods.parts.convolution import Conv2d, conv_norm
from methods.parts.layers import ConvBN, init_convolutions, resize


def _shortcut(inputs: int, outputs: int, stride: int) -> nn.Module:
    if stride == 1 and inputs == outputs:
        return nn.Identity()
    return ConvBN(inputs, outputs, stride=stride, activation=None)


class BasicBlock(nn.Module):
    """Two 3x3 convolutions and a shortcut."""

    def __init__(self, inputs: int, outputs: int, stride: int = 1, relu: bool = False) -> None:
        super().__init__()
        self.conv1 = ConvBN(inputs, outputs, 3, stride=stride)
        self.conv2 = ConvBN(outputs, outputs, 3, activation=None)
        self.downsample = _shortcut(inputs, outputs, stride)
        self.relu = relu

    def forward(self, x: Tensor) -> Tensor:
        x = self.conv2(self.conv1(x)).add_(self.downsample(x))
        return x.relu_() if self.relu else x


class Bottleneck(nn.Module):
    """1x1, 3x3 and 1x1 convolutions through half of the output's width, and a shortcut."""

    def __init__(self, inputs: int, outputs: int, stride: int = 1) -> None:
        super().__init__()
        self.conv1 = ConvBN(inputs, outputs // 2)
        self.conv2 = ConvBN(outputs // 2, outputs // 2, 3, stride=stride)
        self.conv3 = ConvBN(outputs // 2, outputs, activation=None)
        self.downsample = _shortcut(inputs, outputs, stride)

    def forward(self, x: Tensor) -> Tensor:
        return self.conv3(self.conv2(self.conv1(x))).add_(self.downsample(x))


def basic_stage(inputs: int, outputs: int, blocks: int = 2, stride: int = 1) -> nn.Sequential:
    rest = [BasicBlock(outputs, outputs, relu=index < blocks - 1) for index in range(1, blocks)]
    return nn.Sequential(BasicBlock(inputs, outputs, stride, relu=True), *rest)


def stem(width: int) -> nn.Sequential:
    """From the image to twice `width` channels at stride 8."""
    return nn.Sequential(
        ConvBN(3, width, 3, stride=2),
        ConvBN(width, width, 3, stride=2),
        basic_stage(width, width),
        nn.ReLU(inplace=True),
        basic_stage(width, 2 * width, stride=2),
        nn.ReLU(inplace=True),
    )


class BNConv(nn.Module):
    """BatchNorm and ReLU first, then the convolution."""

    def __init__(self, inputs: int, outputs: int, kernel: int = 1, groups: int = 1) -> None:
        super().__init__()
        self.bn = nn.BatchNorm2d(inputs)
        self.conv = Conv2d(inputs, outputs, kernel, padding=kernel // 2, groups=groups, bias=False)
        init_convolutions(self)

    def forward(self, x: Tensor) -> Tensor:
        return self.conv(self.bn(x).relu_())


class Head(nn.Module):
    """A 3x3 convolution between two BatchNorms with ReLU, and a 1x1 classifier."""

    def __init__(self, inputs: int, width: int, classes: int, dropout: float = 0.0) -> None:
        super().__init__()
        self.conv = BNConv(inputs, width, 3)
        self.norm = nn.BatchNorm2d(width)
        self.dropout = nn.Dropout2d(dropout)
        self.classifier = Conv2d(width, classes, 1)
        init_convolutions(self)

    def forward(self, x: Tensor) -> Tensor:
        x = conv_norm(self.conv.bn(x).relu_(), self.conv.conv, self.norm, activation=F.relu_)
        return self.classifier(self.dropout(x))


class Pyramid(nn.Module):
    """Context from the map itself, three average pools and its mean. A subclass says how the five are mixed."""

    def __init__(self, inputs: int, width: int, outputs: int) -> None:
        super().__init__()
        pools = [*(nn.AvgPool2d(2 * stride + 1, stride, stride) for stride in (2, 4, 8)), nn.AdaptiveAvgPool2d(1)]
        self.scales = nn.ModuleList([BNConv(inputs, width), *(nn.Sequential(p, BNConv(inputs, width)) for p in pools)])
        self.compression = BNConv(5 * width, outputs)
        self.shortcut = BNConv(inputs, outputs)

    def mix(self, own: Tensor, pooled: list[Tensor]) -> list[Tensor]:
        """Maps with the channels of the four pooled ones between them. All have the size of `own`."""
        raise NotImplementedError

    def forward(self, x: Tensor) -> Tensor:
        own, *pooled = (resize(scale(x), x.shape[-2:]) for scale in self.scales)
        return self.compression(torch.cat([own, *self.mix(own, pooled)], 1)) + self.shortcut(x)


def load_classifier_weights(backbone: nn.Module, state: State, optional: Sequence[str]) -> None:
    """From the ImageNet form of a backbone, which has layers of its own at the end and lacks those in `optional`."""
    own = backbone.state_dict()
    load_strictly(backbone, {key: tensor for key, tensor in state.items() if key in own}, optional)
