"""The decoders of FCN, PSPNet, DeepLabV3+ and UPerNet. Each maps four feature maps to (B, K, h, w) logits."""

import torch
from torch import Tensor, nn

from harness.nn import declare_macs
from methods.composed.resized_convolution import fuse
from methods.parts.layers import Classifier, ConvBN, resize

POOL_SIDES = (1, 2, 3, 6)
ATROUS_RATES = (12, 24, 36)
SKIP_WIDTH = 48


class FcnDecoder(nn.Module):
    def __init__(self, channels: tuple[int, ...], width: int, classes: int) -> None:
        super().__init__()
        self.convs = nn.Sequential(ConvBN(channels[-1], width, 3), ConvBN(width, width, 3))
        self.fuse = ConvBN(channels[-1] + width, width, 3)
        self.classifier = Classifier(width, classes)

    def forward(self, maps: list[Tensor]) -> Tensor:
        return self.classifier(self.fuse(torch.cat([maps[-1], self.convs(maps[-1])], 1)))


def pool(x: Tensor, side: int) -> Tensor:
    """`adaptive_avg_pool2d` as one matrix product. torch's CUDA kernel for wide channels-last maps has size limits."""
    cell = torch.arange(side, device=x.device)[:, None]

    def shares(length: int) -> Tensor:
        places = torch.arange(length, device=x.device)
        inside = (places >= cell * length // side) & (places * side < (cell + 1) * length)
        return inside / inside.sum(1, keepdim=True)

    weights = (shares(x.shape[2])[:, None, :, None] * shares(x.shape[3])[:, None]).flatten(2).flatten(0, 1)
    declare_macs(0, spent=x.numel() * side * side)
    return (weights.to(x.dtype).expand(x.shape[0], -1, -1) @ x.flatten(2).mT).mT.unflatten(2, (side, side))


class PyramidPooling(nn.Module):
    """Fuses a map with its averages over four coarse grids."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.convs = nn.ModuleList(ConvBN(inputs, width) for _ in POOL_SIDES)
        self.fuse = ConvBN(inputs + len(POOL_SIDES) * width, width, 3)

    def forward(self, x: Tensor) -> Tensor:
        pooled = [conv(pool(x, side)) for conv, side in zip(self.convs, POOL_SIDES, strict=True)]
        return fuse(self.fuse, [x, *pooled], x.shape[-2:])


class PspDecoder(nn.Module):
    def __init__(self, channels: tuple[int, ...], width: int, classes: int) -> None:
        super().__init__()
        self.pyramid = PyramidPooling(channels[-1], width)
        self.classifier = Classifier(width, classes)

    def forward(self, maps: list[Tensor]) -> Tensor:
        return self.classifier(self.pyramid(maps[-1]))


class SeparableConv(nn.Module):
    def __init__(self, inputs: int, outputs: int, dilation: int = 1) -> None:
        super().__init__()
        self.depthwise = ConvBN(inputs, inputs, 3, dilation=dilation, groups=inputs)
        self.pointwise = ConvBN(inputs, outputs)

    def forward(self, x: Tensor) -> Tensor:
        return self.pointwise(self.depthwise(x))


class AsppDecoder(nn.Module):
    """DeepLabV3+: atrous spatial pyramid pooling of the last map, refined with the first."""

    def __init__(self, channels: tuple[int, ...], width: int, classes: int) -> None:
        super().__init__()
        inputs = channels[-1]
        self.image_pool = ConvBN(inputs, width)
        self.branches = nn.ModuleList([ConvBN(inputs, width), *(SeparableConv(inputs, width, r) for r in ATROUS_RATES)])
        self.fuse = ConvBN((len(self.branches) + 1) * width, width, 3)
        self.skip = ConvBN(channels[0], SKIP_WIDTH)
        self.refine = nn.Sequential(SeparableConv(width + SKIP_WIDTH, width), SeparableConv(width, width))
        self.classifier = Classifier(width, classes)

    def forward(self, maps: list[Tensor]) -> Tensor:
        x = maps[-1]
        pooled = self.image_pool(x.mean((2, 3), keepdim=True))
        context = fuse(self.fuse, [pooled, torch.cat([branch(x) for branch in self.branches], 1)], x.shape[-2:])
        joined = torch.cat([resize(context, maps[0].shape[-2:]), self.skip(maps[0])], 1)
        return self.classifier(self.refine(joined))


class UperDecoder(nn.Module):
    """A feature pyramid with pyramid pooling at its top, and all its levels fused at the finest."""

    def __init__(self, channels: tuple[int, ...], width: int, classes: int) -> None:
        super().__init__()
        self.pyramid = PyramidPooling(channels[-1], width)
        self.laterals = nn.ModuleList(ConvBN(inputs, width) for inputs in channels[:-1])
        self.outputs = nn.ModuleList(ConvBN(width, width, 3) for _ in channels[:-1])
        self.fuse = ConvBN(len(channels) * width, width, 3)
        self.classifier = Classifier(width, classes)

    def forward(self, maps: list[Tensor]) -> Tensor:
        top_down = self.pyramid(maps[-1])
        levels = [top_down]
        for level in reversed(range(len(self.laterals))):
            top_down = self.laterals[level](maps[level]) + resize(top_down, maps[level].shape[-2:])
            levels.insert(0, self.outputs[level](top_down))
        return self.classifier(fuse(self.fuse, levels, maps[0].shape[-2:]))
