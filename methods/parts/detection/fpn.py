"""The feature pyramid network (Lin et al., CVPR 2017)."""

from collections.abc import Sequence

import torch.nn.functional as F
from torch import Tensor, nn

from methods.parts.convolution import Conv2d

MMDET_FPN_KEYS = [(r"(lateral_convs|fpn_convs)\.(\d)\.conv\.", r"\1.\2.")]


class FPN(nn.Module):
    """Maps with `channels` channels, finest first, become maps of `width`; `extra_level` subsamples the last again."""

    def __init__(self, channels: Sequence[int], width: int = 256, extra_level: bool = True) -> None:
        super().__init__()
        self.extra_level = extra_level
        self.lateral_convs = nn.ModuleList(Conv2d(inputs, width, 1) for inputs in channels)
        self.fpn_convs = nn.ModuleList(Conv2d(width, width, 3, padding=1) for _ in channels)
        for name, parameter in self.named_parameters():
            (nn.init.xavier_uniform_ if name.endswith("weight") else nn.init.zeros_)(parameter)

    def forward(self, maps: Sequence[Tensor]) -> list[Tensor]:
        merged = [conv(x) for conv, x in zip(self.lateral_convs, maps, strict=True)]
        for level in reversed(range(len(merged) - 1)):
            merged[level].add_(F.interpolate(merged[level + 1], merged[level].shape[-2:], mode="nearest"))
        levels = [conv(x) for conv, x in zip(self.fpn_convs, merged, strict=True)]
        return [*levels, levels[-1][:, :, ::2, ::2]] if self.extra_level else levels
