"""RDPNet's two pyramids: a top-down one with two extra levels, then the regularised dense one that runs bottom-up."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from methods.parts.convolution import Conv2d
from methods.parts.detection.fpn import FPN
from methods.parts.layers import resize

STRIDES = (8, 16, 32, 64, 128)


def _init_linear_gain(module: nn.Module) -> None:
    for layer in module.modules():
        if isinstance(layer, nn.Conv2d) and layer.bias is not None:
            nn.init.kaiming_uniform_(layer.weight, a=1)
            nn.init.zeros_(layer.bias)


class TopDownPyramid(FPN):
    def __init__(self, channels: Sequence[int], width: int) -> None:
        super().__init__(channels, width, extra_level=False)
        self.p6 = Conv2d(width, width, 3, stride=2, padding=1)
        self.p7 = Conv2d(width, width, 3, stride=2, padding=1)
        _init_linear_gain(self)

    def forward(self, maps: Sequence[Tensor]) -> list[Tensor]:
        """C3 to C5 in, P3 to P7 out."""
        levels = super().forward(maps)
        p6 = self.p6(levels[-1])
        return [*levels, p6, self.p7(p6.relu())]


class DensePyramid(nn.Module):
    """Each level is rebuilt from itself and from every finer output, which it first gates."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.first = Conv2d(width, width, 3, padding=1)
        self.gates = nn.ModuleList(Conv2d(width, width, 3, padding=1) for _ in STRIDES[1:])
        self.merges = nn.ModuleList(
            nn.Sequential(Conv2d((finer + 1) * width, width, 1), Conv2d(width, width, 3, padding=1))
            for finer in range(1, len(STRIDES))
        )
        _init_linear_gain(self)

    def forward(self, levels: Sequence[Tensor]) -> list[Tensor]:
        """P3 to P7 in, N3 to N7 of the same shapes out."""
        outputs = [self.first(levels[0])]
        for level, gate, merge in zip(levels[1:], self.gates, self.merges, strict=True):
            opening = gate(level).sigmoid()
            gated = [opening * resize(finer, level.shape[-2:]).to(opening.dtype) for finer in outputs]
            outputs.append(merge(torch.cat([*gated, level], 1)))
        return outputs
