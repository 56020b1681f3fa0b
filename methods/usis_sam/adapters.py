"""UA-ViT: the trained layers inside SAM's frozen blocks. Tokens are (B, H, W, C)."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class Bottleneck(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.fc1 = nn.Linear(width, width // 4)
        self.fc2 = nn.Linear(width // 4, width)

    def forward(self, x: Tensor) -> Tensor:
        return self.fc2(F.gelu(self.fc1(x)))


class ChannelGate(nn.Module):
    """A factor from 0 to 1 for each channel, (B, 1, 1, C), from its mean and its maximum over the image."""

    def __init__(self, width: int, reduction: int, activation: Callable[[Tensor], Tensor]) -> None:
        super().__init__()
        self.fc1 = nn.Linear(width, width // reduction, bias=False)
        self.fc2 = nn.Linear(width // reduction, width, bias=False)
        self.activation = activation

    def forward(self, x: Tensor) -> Tensor:
        pooled = torch.stack([x.mean((1, 2), keepdim=True), x.amax((1, 2), keepdim=True)])
        return self.fc2(self.activation(self.fc1(pooled))).sum(0).sigmoid()


class AdapterSet(nn.Module):
    """What one block gains: the paper's two adapters (`bottlenecks`) and its channel adapter (`gate`)."""

    def __init__(self, width: int, bottlenecks: bool = True, gate: bool = True, identity_start: bool = False) -> None:
        """With `identity_start` the bottlenecks start at zero and the gate open, so the block starts as SAM's."""
        super().__init__()
        self.space_adapter = Bottleneck(width) if bottlenecks else None
        self.color_adapter = ChannelGate(width, 4, F.gelu) if gate else None
        self.mlp_adapter = Bottleneck(width) if bottlenecks else None
        for name, parameter in self.named_parameters():
            if identity_start and ".fc2." in name:
                nn.init.zeros_(parameter)
        if identity_start and self.color_adapter is not None:
            # The gate has no bias. One hidden unit stands in: it sums the channels' maxima, which is large.
            nn.init.constant_(self.color_adapter.fc1.weight[0], 0.1)
            nn.init.ones_(self.color_adapter.fc2.weight[:, 0])

    def after_attention(self, attended: Tensor) -> Tensor:
        if self.space_adapter is not None:
            attended = attended + self.space_adapter(attended)
        if self.color_adapter is not None:
            attended = attended * self.color_adapter(attended).to(attended.dtype)
        return attended

    def beside_mlp(self, x: Tensor) -> Tensor:
        """The residual stream, plus what the adapter makes of it before the block's second normalisation."""
        return x if self.mlp_adapter is None else x.add(self.mlp_adapter(x), alpha=0.5)
