"""The salient feature fusion module."""

from collections.abc import Sequence

import torch.nn.functional as F
from torch import Tensor, nn

from harness.nn import declare_macs
from methods.parts.sam.neck import WIDTH, Aggregator
from methods.usis_sam.adapters import ChannelGate

OWN_SHARE = 0.8
"""How much of a channel stays its own; the rest is the mean of all channels at that pixel."""


class MultiScaleReducer(nn.Module):
    """(B, C, h, w) to 32 channels, through parallel 3x3, 5x5 and 7x7 convolutions or the first alone."""

    def __init__(self, width: int, multi_conv: bool) -> None:
        super().__init__()
        self.multi_conv = multi_conv
        self.conv1 = nn.Conv2d(width, WIDTH, 1)
        self.bn1 = nn.BatchNorm2d(WIDTH)
        self.conv3 = nn.Conv2d(WIDTH, WIDTH, 3, padding=1)
        if multi_conv:
            self.conv5 = nn.Conv2d(WIDTH, WIDTH, 5, padding=2)
            self.conv7 = nn.Conv2d(WIDTH, WIDTH, 7, padding=3)
        self.bn2 = nn.BatchNorm2d(WIDTH)

    def forward(self, x: Tensor) -> Tensor:
        x = F.gelu(self.bn1(self.conv1(x)))
        x = F.gelu(self.bn2(self._parallel(x) if self.multi_conv else self.conv3(x)))
        return x.lerp(x.mean(1, keepdim=True), 1 - OWN_SHARE)

    def _parallel(self, x: Tensor) -> Tensor:
        """The sum of the three convolutions is one convolution with the sum of their kernels."""
        kernel = self.conv7.weight + F.pad(self.conv5.weight, [1] * 4) + F.pad(self.conv3.weight, [2] * 4)
        biases = [conv.bias for conv in (self.conv3, self.conv5, self.conv7) if conv.bias is not None]
        declare_macs(x.numel() * WIDTH * (3 * 3 + 5 * 5))
        return F.conv2d(x, kernel, sum(biases[1:], biases[0]), padding=3)


class Sffm(Aggregator):
    """RSPrompter's aggregator with other reducers, and one channel gate that all states share."""

    def __init__(self, width: int, states: int, channels: int, multi_conv: bool = True) -> None:
        super().__init__([MultiScaleReducer(width, multi_conv) for _ in range(states)], channels)
        self.ca_adapter = ChannelGate(width, 16, F.relu)

    def forward(self, states: Sequence[Tensor]) -> Tensor:
        tokens = (state.permute(0, 2, 3, 1) for state in states)
        return super().forward([(each * self.ca_adapter(each)).permute(0, 3, 1, 2) for each in tokens])
