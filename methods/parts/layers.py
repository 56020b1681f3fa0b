"""Small layers that many networks are made of. Maps are (B, C, H, W), in either memory layout."""

from collections.abc import Sequence

import torch.nn.functional as F
from torch import Tensor, nn

from methods.parts.convolution import Activation, Conv2d, conv_norm
from methods.parts.resizing import sum_resized


def resize(x: Tensor, size: Sequence[int], align_corners: bool = False) -> Tensor:
    """Bilinear, to (height, width). A map that has this size already is returned as it is."""
    if tuple(x.shape[-2:]) == tuple(size):
        return x
    return sum_resized([x], size, align_corners)


def narrow(channels: int, factor: float, multiple: int = 8) -> int:
    """A shrunken network's width, as a positive multiple of `multiple`. A factor of 1 keeps the published one."""
    return channels if factor == 1 else max(1, round(channels * factor / multiple)) * multiple


def init_convolutions(module: nn.Module) -> None:
    """He's normal initialisation by fan-out, with zero biases, for every convolution inside."""
    for layer in module.modules():
        if isinstance(layer, nn.Conv2d | nn.ConvTranspose2d):
            nn.init.kaiming_normal_(layer.weight, mode="fan_out", nonlinearity="relu")
            if layer.bias is not None:
                nn.init.zeros_(layer.bias)


class ConvBN(nn.Module):
    """A convolution padded to keep the size, BatchNorm, and an activation that may work in place.

    The children's names, `conv` and `bn`, and the initialisation are those of OpenMMLab's checkpoints and models.
    """

    def __init__(
        self,
        inputs: int,
        outputs: int,
        kernel: int = 1,
        *,
        stride: int = 1,
        dilation: int = 1,
        groups: int = 1,
        bias: bool = False,
        activation: Activation | None = F.relu_,
    ) -> None:
        super().__init__()
        self.conv = Conv2d(inputs, outputs, kernel, stride, dilation * (kernel // 2), dilation, groups, bias)
        self.bn = nn.BatchNorm2d(outputs)
        self.activation = activation
        init_convolutions(self)

    def forward(self, x: Tensor) -> Tensor:
        return conv_norm(x, self.conv, self.bn, activation=self.activation)

    def finish(self, convolved: Tensor) -> Tensor:
        """All that follows the convolution, for callers that compute it in a cheaper order."""
        x = self.bn(convolved)
        return self.activation(x) if self.activation else x


class Classifier(Conv2d):
    """The last layer of a segmentation head: dropout of whole channels, then a 1x1 convolution to the logits."""

    def __init__(self, inputs: int, classes: int, dropout: float = 0.1) -> None:
        super().__init__(inputs, classes, 1)
        self.dropout = nn.Dropout2d(dropout)
        nn.init.normal_(self.weight, std=0.01)
        assert self.bias is not None
        nn.init.zeros_(self.bias)

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(self.dropout(x))


class AuxiliaryHead(nn.Module):
    """A 3x3 ConvBN and a classifier, which give an inner map a loss of its own."""

    def __init__(self, inputs: int, width: int, classes: int, dropout: float = 0.1) -> None:
        super().__init__()
        self.convs = nn.Sequential(ConvBN(inputs, width, 3))
        self.classifier = Classifier(width, classes, dropout)

    def forward(self, x: Tensor) -> Tensor:
        return self.classifier(self.convs(x))
