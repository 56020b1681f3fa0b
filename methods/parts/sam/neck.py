"""RSPrompter's neck: hidden states of SAM's encoder become one map, and that map a pyramid."""

from collections.abc import Iterable, Sequence

from torch import Tensor, nn

from methods.parts.convolution import Conv2d
from methods.parts.sam.encoder import ChannelNorm

WIDTH = 32
"""The channels that each hidden state is reduced to."""


def _conv_bn_relu(inputs: int, outputs: int, kernel: int) -> list[nn.Module]:
    return [Conv2d(inputs, outputs, kernel, padding=kernel // 2), nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)]


class Aggregator(nn.Module):
    """Reduces each of several (B, C, h, w) states, sums them from shallow to deep, and widens the sum."""

    def __init__(self, reducers: Iterable[nn.Module], channels: int) -> None:
        super().__init__()
        self.downconvs = nn.ModuleList(reducers)
        self.hidden_convs = nn.ModuleList(nn.Sequential(*_conv_bn_relu(WIDTH, WIDTH, 3)) for _ in self.downconvs)
        self.fusion_conv = nn.Sequential(
            *_conv_bn_relu(WIDTH, channels, 1),
            *_conv_bn_relu(channels, channels, 3),
            Conv2d(channels, channels, 3, padding=1),
        )

    def forward(self, states: Sequence[Tensor]) -> Tensor:
        running = None
        for state, reduce, refine in zip(states, self.downconvs, self.hidden_convs, strict=True):
            summed = reduce(state) if running is None else reduce(state) + running
            running = summed + refine(summed)
        return self.fusion_conv(running)


def feature_enhancer(width: int, states: int, channels: int) -> Aggregator:
    """RSPrompter's own aggregator, for so many `states` of an encoder of this `width`."""
    reducers = [nn.Sequential(*_conv_bn_relu(width, WIDTH, 1), *_conv_bn_relu(WIDTH, WIDTH, 3)) for _ in range(states)]
    return Aggregator(reducers, channels)


class _ConvNorm(nn.Module):
    def __init__(self, inputs: int, outputs: int, kernel: int) -> None:
        super().__init__()
        self.conv = Conv2d(inputs, outputs, kernel, padding=kernel // 2, bias=False)
        self.norm_layer = ChannelNorm(outputs)
        nn.init.kaiming_normal_(self.conv.weight, mode="fan_out", nonlinearity="relu")

    def forward(self, x: Tensor) -> Tensor:
        return self.norm_layer(self.conv(x))


class SimplePyramid(nn.Module):
    """One (B, C, h, w) map of stride 16 to five of strides 4 to 64, with no path between the levels."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        half, quarter = channels // 2, channels // 4
        self.fpn1 = nn.Sequential(
            nn.ConvTranspose2d(channels, half, 2, 2),
            ChannelNorm(half),
            nn.GELU(),
            nn.ConvTranspose2d(half, quarter, 2, 2),
        )
        self.fpn2 = nn.Sequential(nn.ConvTranspose2d(channels, half, 2, 2))
        self.pool = nn.MaxPool2d(2)
        self.lateral_convs = nn.ModuleList(_ConvNorm(each, channels, 1) for each in (quarter, half, channels, channels))
        self.fpn_convs = nn.ModuleList(_ConvNorm(channels, channels, 3) for _ in range(4))

    def forward(self, x: Tensor) -> list[Tensor]:
        scaled = self.fpn1(x), self.fpn2(x), x, self.pool(x)
        levels = [
            output(lateral(each))
            for each, lateral, output in zip(scaled, self.lateral_convs, self.fpn_convs, strict=True)
        ]
        return [*levels, levels[-1][:, :, ::2, ::2]]
