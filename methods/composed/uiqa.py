"""Underwater Image Quality Attention: every channel of the four maps attends to all their channels."""

from contextlib import nullcontext

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from harness.nn import declare_macs
from methods.composed.tokens import FeedForward, PatchProjection, init_transformer, to_map, to_tokens
from methods.parts.layers import resize

MAP_SIZES = ((120, 160), (60, 80), (30, 40), (15, 20))
"""Those of a 640x480 image. Other maps are resized to them, so every input gives the same grid of tokens."""
PATCHES = (32, 16, 8, 4)
GRID = (3, 5)
TOKENS = GRID[0] * GRID[1]
DROPOUT, NORM_EPS, INSTANCE_NORM_EPS = 0.1, 1e-6, 1e-5


class Embedding(nn.Module):
    """A (B, C, h, w) map to (B, 15, C) tokens. As published, the patches miss the bottom fifth of the map."""

    def __init__(self, channels: int, size: tuple[int, int], patch: int) -> None:
        super().__init__()
        self.size = size
        self.patches = PatchProjection(channels, patch)
        self.positions = nn.Parameter(torch.zeros(1, TOKENS, channels))
        self.dropout = nn.Dropout(DROPOUT)

    def forward(self, x: Tensor) -> Tensor:
        return self.dropout(self.patches(to_tokens(resize(x, self.size))).flatten(1, 2) + self.positions)


class ChannelAttention(nn.Module):
    """Channels are the sequence, and the 15 tokens their features. Each head is full width, and heads are averaged."""

    scale_means: Tensor

    def __init__(self, channels: tuple[int, ...], heads: int) -> None:
        super().__init__()
        self.channels, self.heads = channels, heads
        total = sum(channels)
        self.queries = nn.ModuleList(nn.Linear(width, heads * width, bias=False) for width in channels)
        self.key = nn.Linear(total, heads * total, bias=False)
        self.value = nn.Linear(total, heads * total, bias=False)
        self.outputs = nn.ModuleList(nn.Linear(width, width, bias=False) for width in channels)
        self.dropout = nn.Dropout(DROPOUT)
        # Multiplying by it replaces each channel's value with the mean over the channels of its scale.
        means = torch.block_diag(*(torch.full((width, width), 1 / width) for width in channels))
        self.register_buffer("scale_means", means, persistent=False)

    def _by_head(self, tokens: Tensor) -> Tensor:
        """(B, 15, heads x C) to (B, heads, C, 15)."""
        return tokens.unflatten(2, (self.heads, -1)).permute(0, 2, 3, 1)

    def _normalise(self, query: Tensor, key: Tensor) -> Tensor:
        """Scale queries so that their scores are instance-normalised, over each scale's plane of channels by channels.

        Softmax ignores the mean that the norm subtracts, and the variance follows from the keys' 15x15 second moments.
        So the planes are never built, and one fused attention serves all scales.
        """
        total = key.shape[2]
        with nullcontext() if query.is_meta else torch.autocast(query.device.type, enabled=False):
            scaled, keys = query.type_as(self.scale_means) * total**-0.5, key.type_as(self.scale_means)
            mean = (scaled * keys.mean(2, keepdim=True)).sum(3) @ self.scale_means
            square = (scaled @ (keys.mT @ keys / total) * scaled).sum(3) @ self.scale_means
            variance = (square - mean.square()).clamp_min(0)
            return (scaled * (variance + INSTANCE_NORM_EPS).rsqrt()[..., None]).to(query.dtype)

    def forward(self, scales: list[Tensor], joint: Tensor) -> list[Tensor]:
        query = torch.cat([self._by_head(layer(x)) for layer, x in zip(self.queries, scales, strict=True)], 2)
        key, value = self._by_head(self.key(joint)), self._by_head(self.value(joint))
        # The fused kernels want a multiple of eight features; a zero feature changes no score.
        query, key, value = (F.pad(x, (0, -TOKENS % 8)).contiguous() for x in (query, key, value))
        dropout = self.dropout.p if self.dropout.training else 0.0
        context = F.scaled_dot_product_attention(self._normalise(query, key), key, value, dropout_p=dropout, scale=1.0)
        parts = context.mean(1).mT[:, :TOKENS].split(self.channels, 2)
        return [self.dropout(layer(x)) for layer, x in zip(self.outputs, parts, strict=True)]


class Layer(nn.Module):
    """One of the paper's N_M multi-head channel self-attention layers, on four (B, 15, C) token matrices."""

    def __init__(self, channels: tuple[int, ...], heads: int) -> None:
        super().__init__()
        self.query_norms = nn.ModuleList(nn.LayerNorm(width, NORM_EPS) for width in channels)
        self.joint_norm = nn.LayerNorm(sum(channels), NORM_EPS)
        self.attention = ChannelAttention(channels, heads)
        self.mlp_norms = nn.ModuleList(nn.LayerNorm(width, NORM_EPS) for width in channels)
        self.mlps = nn.ModuleList(FeedForward(width, 4) for width in channels)

    def forward(self, scales: list[Tensor]) -> list[Tensor]:
        normalised = [norm(x) for norm, x in zip(self.query_norms, scales, strict=True)]
        updates = self.attention(normalised, self.joint_norm(torch.cat(scales, 2)))
        scales = [x + update for x, update in zip(scales, updates, strict=True)]
        return [x + mlp(norm(x)) for x, norm, mlp in zip(scales, self.mlp_norms, self.mlps, strict=True)]


class Reconstruction(nn.Module):
    """(B, 15, C) tokens back to a (B, C, height, width) map."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.token_norm = nn.LayerNorm(channels, NORM_EPS)
        self.conv = nn.Conv2d(channels, channels, 1)
        self.norm = nn.BatchNorm2d(channels)

    def forward(self, tokens: Tensor, size: tuple[int, int]) -> Tensor:
        # The published order enlarges first. Only BatchNorm's training statistics depend on that.
        grid = self.conv(to_map(self.token_norm(tokens).unflatten(1, GRID)))
        declare_macs(tokens.shape[0] * (size[0] * size[1] - TOKENS) * self.conv.weight.numel())
        if self.norm.training:
            return self.norm(F.interpolate(grid, size)).relu_()
        return F.interpolate(self.norm(grid).relu_(), size)


class Uiqa(nn.Module):
    """Four (B, C, h, w) maps to four of the same shapes."""

    def __init__(self, channels: tuple[int, ...], layers: int, heads: int) -> None:
        super().__init__()
        self.embeddings = nn.ModuleList(map(Embedding, channels, MAP_SIZES, PATCHES))
        self.layers = nn.Sequential(*(Layer(channels, heads) for _ in range(layers)))
        self.reconstructions = nn.ModuleList(map(Reconstruction, channels))
        init_transformer(self)

    def forward(self, maps: list[Tensor]) -> list[Tensor]:
        scales = self.layers([embed(x) for embed, x in zip(self.embeddings, maps, strict=True)])
        # The released code adds the input twice: in the module, and again in the encoder around it.
        return [
            reconstruct(tokens, x.shape[-2:]).add(x, alpha=2)
            for reconstruct, tokens, x in zip(self.reconstructions, scales, maps, strict=True)
        ]
