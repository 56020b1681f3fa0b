"""Layer normalisation for maps."""

from torch import Tensor, nn


class ChannelNorm(nn.LayerNorm):
    """Layer normalisation of each pixel of a (B, C, H, W) map. It copies nothing if the map is channels-last."""

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)
