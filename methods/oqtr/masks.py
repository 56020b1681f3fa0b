"""OQTR's cross fusion and mask head.

Both work on a flat list of N queries, with `owners`, the (N,) image of each. No layer mixes queries, so training
computes the matched ones alone.
"""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from harness.nn import declare_macs
from methods.parts.convolution import Conv2d
from methods.parts.layers import resize
from methods.parts.queries.transformer import HEADS, as_map

FUSED, REFINED, NARROW = 512, 128, 64
GROUPS = 8


class Block(nn.Module):
    """A convolution and GroupNorm, with no activation."""

    def __init__(self, inputs: int, outputs: int, kernel: tuple[int, int] = (1, 1), dilation: int = 1) -> None:
        super().__init__()
        padding = (dilation * (kernel[0] // 2), dilation * (kernel[1] // 2))
        self.conv = Conv2d(inputs, outputs, kernel, padding=padding, dilation=dilation, bias=False)
        self.norm = nn.GroupNorm(GROUPS, outputs)

    def forward(self, x: Tensor) -> Tensor:
        return self.norm(self.conv(x))


class GatedBlock(Block):
    """A 1x1 block on an image's map times each of its queries' gates. The gate commutes with the convolution."""

    def gated(self, memory: Tensor, gates: Tensor, owners: Tensor) -> Tensor:
        declare_macs((gates.numel() - memory[:, 0].numel()) * self.conv.weight.numel())
        return self.norm(self.conv(memory)[owners] * gates)


class CrossFusion(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.q_linear = nn.Linear(FUSED, FUSED)
        self.k_linear = nn.Linear(FUSED, FUSED)
        self.short = GatedBlock(FUSED, REFINED)
        self.entry = GatedBlock(FUSED, REFINED)
        self.long = nn.Sequential(
            Block(REFINED, REFINED, (1, 3)), Block(REFINED, REFINED, (3, 1)), Block(REFINED, REFINED, (3, 3), 3)
        )
        self.conv_cat = Block(2 * REFINED, REFINED, (3, 3))
        self.conv_res = GatedBlock(FUSED, REFINED)
        for linear in (self.q_linear, self.k_linear):
            nn.init.xavier_uniform_(linear.weight)
            nn.init.zeros_(linear.bias)

    def gates(self, queries: Tensor, memory: Tensor, visible: Tensor | None) -> Tensor:
        """(B, Q, h * w) weights that sum to one, from (B, Q, 512) queries and (B, h * w, 512) memory."""
        queries = self.q_linear(queries).unflatten(2, (HEADS, -1)) * (FUSED // HEADS) ** -0.5
        keys = self.k_linear(memory).unflatten(2, (HEADS, -1))
        logits = torch.einsum("bqhc,bnhc->bqhn", queries, keys).float()
        if visible is not None:
            logits = logits.masked_fill(~visible[:, None], -torch.inf)
        return logits.flatten(2).softmax(2).view(logits.shape).sum(2)

    def forward(self, gates: Tensor, memory: Tensor, shape: Sequence[int], owners: Tensor) -> Tensor:
        """(N, 128, h, w), from N rows of `gates`."""
        inputs = as_map(memory, *shape), as_map(gates[..., None], *shape), owners
        branches = torch.cat((self.short.gated(*inputs), self.long(self.entry.gated(*inputs))), 1)
        return F.relu(self.conv_cat(branches) + self.conv_res.gated(*inputs))


class MaskHead(nn.Module):
    def __init__(self, stride8_channels: int, stride16_channels: int) -> None:
        super().__init__()
        self.adapt3 = Block(stride8_channels, NARROW)
        self.adapt4 = Block(stride16_channels, NARROW)
        self.adapt5 = Block(REFINED, NARROW)
        self.after_resize = Block(NARROW, NARROW, (3, 3))
        self.product = Conv2d(NARROW, NARROW, 1)
        self.merge = Block(2 * NARROW, 2 * NARROW, (3, 3))
        self.logits = Conv2d(2 * NARROW, 1, 1)

    def forward(self, fused: Tensor, stride8: Tensor, stride16: Tensor, owners: Tensor) -> Tensor:
        """(N, 1, H/8, W/8) float32 logits, from the cross fusion's output and two maps of the backbone."""
        size = stride8.shape[2:]
        detail = self.after_resize(resize(self.adapt4(stride16), size)) * self.adapt3(stride8)
        coarse = self.after_resize(resize(self.adapt5(fused), size))
        x = torch.cat((self.product(coarse * detail[owners]), coarse), 1)
        return self.logits(self.merge(self.merge(x))).float()
