"""ResNet (He et al., CVPR 2016) with torchvision's key names and the ways in which detectors freeze it."""

from collections.abc import Callable
from functools import partial
from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from harness import InputError
from harness.nn import State, load_strictly, rename
from methods.parts.convolution import conv_norm

EPS = 1e-5
BLOCKS = {"resnet18": (2, 2, 2, 2), "resnet50": (3, 4, 6, 3), "resnet101": (3, 4, 23, 3)}


class FrozenNorm(nn.Module):
    """BatchNorm whose statistics never change. Scale and shift are parameters if `affine`, otherwise buffers."""

    weight: Tensor
    bias: Tensor
    running_mean: Tensor
    running_var: Tensor

    def __init__(self, channels: int, affine: bool) -> None:
        super().__init__()
        for name, value in (("weight", torch.ones(channels)), ("bias", torch.zeros(channels))):
            if affine:
                self.register_parameter(name, nn.Parameter(value))
            else:
                self.register_buffer(name, value)
        self.register_buffer("running_mean", torch.zeros(channels))
        self.register_buffer("running_var", torch.ones(channels))

    def forward(self, x: Tensor) -> Tensor:
        return F.batch_norm(x, self.running_mean, self.running_var, self.weight, self.bias, eps=EPS)


Norm = FrozenNorm | nn.BatchNorm2d


def _conv(inputs: int, outputs: int, kernel: int, stride: int = 1) -> nn.Conv2d:
    conv = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)
    nn.init.kaiming_normal_(conv.weight, mode="fan_out", nonlinearity="relu")
    return conv


class Block(nn.Module):
    """A residual block of convolutions given as (channels, kernel, stride): two if basic, three if a bottleneck."""

    def __init__(self, inputs: int, layers: list[tuple[int, int, int]], norm: Callable[[int], Norm]) -> None:
        super().__init__()
        self.depth = len(layers)
        channels = inputs
        for number, (outputs, kernel, stride) in enumerate(layers, 1):
            self.add_module(f"conv{number}", _conv(channels, outputs, kernel, stride))
            self.add_module(f"bn{number}", norm(outputs))
            channels = outputs
        nn.init.zeros_(getattr(self, f"bn{self.depth}").weight)
        stride = max(stride for _, _, stride in layers)
        reshapes = stride > 1 or inputs != channels
        self.downsample = nn.Sequential(_conv(inputs, channels, 1, stride), norm(channels)) if reshapes else None

    def forward(self, x: Tensor) -> Tensor:
        shortcut = x if self.downsample is None else conv_norm(x, *self.downsample)
        for number in range(1, self.depth + 1):
            conv, norm = getattr(self, f"conv{number}"), getattr(self, f"bn{number}")
            x = conv_norm(x, conv, norm, add=shortcut if number == self.depth else None, activation=F.relu_)
        return x


class ResNet(nn.Module):
    """Maps (B, 3, H, W) to four maps at strides 4, 8, 16 and 32, which have `channels` channels.

    `norm` says what BatchNorm learns: `trained`, everything; `affine`, scale and shift; `fixed`, nothing (it holds
    buffers only). `frozen_stages` stages and the stem learn nothing, unless it is 0. Without `pretrained` weights
    both are ignored and everything learns. `stride_in_1x1` is Caffe's bottleneck.
    """

    def __init__(
        self,
        name: str,
        width: float = 1.0,
        *,
        pretrained: bool,
        norm: Literal["trained", "affine", "fixed"] = "affine",
        frozen_stages: int = 1,
        stride_in_1x1: bool = False,
    ) -> None:
        super().__init__()
        make_norm: Callable[[int], Norm] = nn.BatchNorm2d
        if pretrained and norm != "trained":
            make_norm = partial(FrozenNorm, affine=norm == "affine")
        self.width = width
        inputs = base = round(64 * width)
        self.conv1 = _conv(3, inputs, 7, 2)
        self.bn1 = make_norm(inputs)
        self.channels: list[int] = []
        for stage, count in enumerate(BLOCKS[name]):
            inner, blocks = base * 2**stage, []
            for index in range(count):
                stride = 2 if stage > 0 and index == 0 else 1
                if name == "resnet18":
                    layers = [(inner, 3, stride), (inner, 3, 1)]
                else:
                    first, second = (stride, 1) if stride_in_1x1 else (1, stride)
                    layers = [(inner, 1, first), (inner, 3, second), (4 * inner, 1, 1)]
                blocks.append(Block(inputs, layers, make_norm))
                inputs = layers[-1][0]
            self.add_module(f"layer{stage + 1}", nn.Sequential(*blocks))
            self.channels.append(inputs)
        if pretrained and frozen_stages:
            for module in (self.conv1, self.bn1, *self.stages()[:frozen_stages]):
                module.requires_grad_(False)

    def stages(self) -> list[nn.Module]:
        return [self.get_submodule(f"layer{number}") for number in (1, 2, 3, 4)]

    def forward(self, pixels: Tensor) -> list[Tensor]:
        x = F.max_pool2d(conv_norm(pixels, self.conv1, self.bn1), 3, 2, 1).relu()
        maps = []
        for stage in self.stages():
            x = stage(x)
            maps.append(x)
        return maps

    def load_imagenet(self, state: State) -> None:
        """Take in a classifier in the layout of torchvision and timm."""
        if self.width != 1:
            raise InputError("pretrained weights need backbone_width=1; set that, or pretrained=false")
        load_strictly(self, rename(state, [(r"^fc\.", None)]))
