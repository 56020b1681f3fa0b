"""DETR's transformer layers, with fused attention. Tokens are (B, N, C), and parameters have DETR's names."""

from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel

HEADS = 8
KERNELS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
"""All but cuDNN's, which builds a plan for each new number of tokens, and that changes with the size of a batch."""


def tokens(x: Tensor) -> Tensor:
    """A (B, C, H, W) map as (B, H * W, C); free when it is channels-last."""
    return x.flatten(2).transpose(1, 2)


def as_map(x: Tensor, height: int, width: int) -> Tensor:
    """The inverse of `tokens`, channels-last."""
    return x.unflatten(1, (height, width)).permute(0, 3, 1, 2)


def init_matrices(module: nn.Module, normal: bool = False) -> None:
    """Glorot's initialisation for all but biases and norms."""
    for parameter in module.parameters():
        if parameter.dim() > 1:
            (nn.init.xavier_normal_ if normal else nn.init.xavier_uniform_)(parameter)


def perceptron(*widths: int) -> nn.Sequential:
    """Linear layers, at the even positions, with ReLU between them."""
    layers = [layer for pair in pairwise(widths) for layer in (nn.Linear(*pair), nn.ReLU(inplace=True))]
    return nn.Sequential(*layers[:-1])


class Attention(nn.Module):
    """`nn.MultiheadAttention`'s parameters, without its copies of tokens and masks."""

    def __init__(self, channels: int, dropout: float = 0.0) -> None:
        super().__init__()
        self.dropout = dropout
        self.in_proj_weight = nn.Parameter(nn.init.xavier_uniform_(torch.empty(3 * channels, channels)))
        self.in_proj_bias = nn.Parameter(torch.zeros(3 * channels))
        self.out_proj = nn.Linear(channels, channels)
        nn.init.zeros_(self.out_proj.bias)

    def forward(self, query: Tensor, key: Tensor, value: Tensor, visible: Tensor | None = None) -> Tensor:
        """`visible` is (B, queries or 1, keys) bool, with a True in every row."""
        projections = zip((query, key, value), self.in_proj_weight.chunk(3), self.in_proj_bias.chunk(3), strict=True)
        query, key, value = (F.linear(*parts).unflatten(2, (HEADS, -1)).transpose(1, 2) for parts in projections)
        mask = None if visible is None else visible[:, None]
        with sdpa_kernel(KERNELS):
            mixed = F.scaled_dot_product_attention(query, key, value, mask, self.dropout if self.training else 0.0)
        return self.out_proj(mixed.transpose(1, 2).flatten(2))


class PostNormLayer(nn.Module):
    """What every layer has: a feed-forward block, and LayerNorm after each residual sum."""

    def __init__(self, channels: int, hidden: int, dropout: float = 0.0) -> None:
        super().__init__()
        self.linear1 = nn.Linear(channels, hidden)
        self.linear2 = nn.Linear(hidden, channels)
        self.norm1 = nn.LayerNorm(channels)
        self.norm2 = nn.LayerNorm(channels)
        self.dropout = nn.Dropout(dropout)

    def feed_forward(self, x: Tensor) -> Tensor:
        return self.dropout(self.linear2(self.dropout(self.linear1(x.flatten(0, 1)).relu_()))).view(x.shape)


class EncoderLayer(PostNormLayer):
    def __init__(self, channels: int, hidden: int, dropout: float = 0.0) -> None:
        super().__init__(channels, hidden, dropout)
        self.self_attn = Attention(channels, dropout)

    def forward(self, x: Tensor, position: Tensor, visible: Tensor | None) -> Tensor:
        placed = x + position
        x = self.norm1(x + self.dropout(self.self_attn(placed, placed, x, visible)))
        return self.norm2(x + self.feed_forward(x))


class DecoderLayer(PostNormLayer):
    """Queries attend to each other and to the image; with `image_first`, in Mask2Former's order instead of DETR's."""

    def __init__(self, channels: int, hidden: int, dropout: float = 0.0, image_first: bool = False) -> None:
        super().__init__(channels, hidden, dropout)
        self.image_first = image_first
        self.self_attn = Attention(channels, dropout)
        self.cross_attn = Attention(channels, dropout)
        self.norm3 = nn.LayerNorm(channels)

    def forward(self, x: Tensor, position: Tensor, keys: Tensor, values: Tensor, visible: Tensor | None) -> Tensor:
        """`position` is the queries'; `keys` are the image's tokens with their position added, `values` without."""

        def to_queries(x: Tensor) -> Tensor:
            placed = x + position
            return self.self_attn(placed, placed, x)

        def to_image(x: Tensor) -> Tensor:
            return self.cross_attn(x + position, keys, values, visible)

        first, second = (to_image, to_queries) if self.image_first else (to_queries, to_image)
        x = self.norm1(x + self.dropout(first(x)))
        x = self.norm2(x + self.dropout(second(x)))
        return self.norm3(x + self.feed_forward(x))
