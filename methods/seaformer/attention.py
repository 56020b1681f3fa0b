"""SeaFormer's block: squeeze-enhanced axial attention and a convolutional feed-forward part."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torchvision.ops import StochasticDepth

from methods.parts.convolution import conv_norm, relu6_
from methods.parts.layers import ConvBN

HEADS = 8
POSITIONS = 16


class AxisAttention(nn.Module):
    """Attention among the rows of a map, or among its columns, each squeezed to its mean."""

    def __init__(self, width: int) -> None:
        """`width` is that of the queries and of the keys. Values are twice as wide."""
        super().__init__()
        self.query_positions = nn.Parameter(torch.randn(1, width, POSITIONS))
        self.key_positions = nn.Parameter(torch.randn(1, width, POSITIONS))
        self.project = ConvBN(2 * width, 2 * width, activation=None)

    def forward(self, squeezed: Tensor) -> Tensor:
        """From (B, 4 x width, N) queries, keys and values to (B, 2 x width, N, 1)."""
        batch, channels, length = squeezed.shape
        tables = torch.cat([self.query_positions, self.key_positions], 1)
        positions = F.interpolate(tables, length, mode="linear").to(squeezed.dtype)
        placed, values = squeezed.chunk(2, 1)
        queries, keys = (placed + positions).chunk(2, 1)
        by_head = (x.unflatten(1, (HEADS, -1)).mT for x in (queries, keys, values))
        # `contiguous` would leave an axis of length 1 with a stride that CUDA's fused kernel refuses.
        attended = F.scaled_dot_product_attention(*(x.clone(memory_format=torch.contiguous_format) for x in by_head))
        return self.project(F.relu6(attended.mT.reshape(batch, channels // 2, length, 1)))


class SeaAttention(nn.Module):
    """Axial attention gives a gate, which multiplies local detail from the same queries, keys and values."""

    def __init__(self, channels: int, key_size: int) -> None:
        super().__init__()
        width = HEADS * key_size
        self.qkv = ConvBN(channels, 4 * width, activation=None)
        self.depthwise = ConvBN(4 * width, 4 * width, 3, groups=4 * width, activation=relu6_)
        self.pointwise = ConvBN(4 * width, channels, activation=None)
        self.rows = AxisAttention(width)
        self.columns = AxisAttention(width)
        self.gate = ConvBN(2 * width, channels, activation=F.hardsigmoid)

    def forward(self, x: Tensor) -> Tensor:
        qkv = self.qkv(x)
        values = qkv.chunk(2, 1)[1]
        context = values + self.rows(qkv.mean(3)) + self.columns(qkv.mean(2)).mT
        return self.gate(F.relu6(context)) * self.pointwise(self.depthwise(qkv))


class FeedForward(nn.Module):
    def __init__(self, channels: int, hidden: int) -> None:
        super().__init__()
        self.fc1 = ConvBN(channels, hidden, activation=None)
        self.dwconv = nn.Conv2d(hidden, hidden, 3, padding=1, groups=hidden)
        self.fc2 = ConvBN(hidden, channels, activation=None)

    def forward(self, x: Tensor) -> Tensor:
        return self.fc2(conv_norm(self.fc1(x), self.dwconv, activation=relu6_))


class Block(nn.Module):
    def __init__(self, channels: int, key_size: int, expansion: int, drop_path: float) -> None:
        super().__init__()
        self.attn = SeaAttention(channels, key_size)
        self.mlp = FeedForward(channels, expansion * channels)
        self.drop_path = StochasticDepth(drop_path, "row")

    def forward(self, x: Tensor) -> Tensor:
        x = x + self.drop_path(self.attn(x))
        return x + self.drop_path(self.mlp(x))
