"""Layers of the transformer encoders. They keep tokens as (B, H, W, C), which is a channels-last map without a copy."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from methods.composed.encoder import Encoder
from methods.parts.convolution import Conv2d, Linear, conv_norm


def to_map(tokens: Tensor) -> Tensor:
    return tokens.permute(0, 3, 1, 2)


def to_tokens(x: Tensor) -> Tensor:
    return x.permute(0, 2, 3, 1)


def init_transformer(module: nn.Module) -> None:
    """SegFormer's initialisation of every linear layer and convolution inside."""
    for layer in module.modules():
        if isinstance(layer, nn.Linear):
            nn.init.normal_(layer.weight, std=0.02)
        elif isinstance(layer, nn.Conv2d):
            fan_out = math.prod(layer.kernel_size) * layer.out_channels // layer.groups
            nn.init.normal_(layer.weight, std=math.sqrt(2 / fan_out))
        else:
            continue
        if layer.bias is not None:
            nn.init.zeros_(layer.bias)


class DropPath(nn.Dropout):
    """Adds a branch to its input. In training, each image goes without the branch by chance."""

    def add(self, x: Tensor, branch: Tensor) -> Tensor:
        if not (self.training and self.p):
            return x + branch
        return torch.addcmul(x, branch, self(x.new_ones(x.shape[0], 1, 1, 1)))


class PatchProjection(nn.Conv2d):
    """A convolution of tokens whose stride is its kernel, as one matrix product. Incomplete patches are left out."""

    def __init__(self, channels: int, side: int) -> None:
        super().__init__(channels, channels, side, side)

    def forward(self, tokens: Tensor) -> Tensor:
        side = self.kernel_size[0]
        rows, columns = tokens.shape[1] // side, tokens.shape[2] // side
        patches = tokens[:, : rows * side, : columns * side].unflatten(2, (columns, side)).unflatten(1, (rows, side))
        return F.linear(patches.transpose(2, 3).flatten(3), to_tokens(self.weight).flatten(1), self.bias)


class ReducedAttention(nn.Module):
    """Attention of every token to keys and values from a grid that is `reduction` times coarser."""

    def __init__(self, width: int, heads: int, reduction: int, bias: bool, eps: float) -> None:
        super().__init__()
        self.heads = heads
        self.q = Linear(width, width, bias)
        self.kv = Linear(width, 2 * width, bias)
        self.proj = Linear(width, width)
        self.sr = PatchProjection(width, reduction) if reduction > 1 else nn.Identity()
        self.norm = nn.LayerNorm(width, eps) if reduction > 1 else nn.Identity()

    def queries(self, tokens: Tensor) -> Tensor:
        return self.q(tokens)

    def forward(self, tokens: Tensor) -> Tensor:
        query = self.queries(tokens).flatten(1, 2).unflatten(2, (self.heads, -1)).transpose(1, 2)
        pairs = self.kv(self.norm(self.sr(tokens))).flatten(1, 2).unflatten(2, (2, self.heads, -1))
        key, value = pairs.permute(2, 0, 3, 1, 4).unbind()
        attended = F.scaled_dot_product_attention(query, key, value)
        return self.proj(attended.transpose(1, 2).reshape(tokens.shape))


class FeedForward(nn.Module):
    """Two linear layers around a GELU. With `mix`, a depthwise 3x3 convolution precedes the GELU."""

    def __init__(self, width: int, ratio: int, mix: bool = False) -> None:
        super().__init__()
        hidden = ratio * width
        self.fc1 = Linear(width, hidden)
        self.depthwise = nn.Conv2d(hidden, hidden, 3, padding=1, groups=hidden) if mix else None
        self.fc2 = Linear(hidden, width)

    def forward(self, tokens: Tensor) -> Tensor:
        if self.depthwise is None:
            return self.fc2(self.fc1(tokens, F.gelu))
        hidden = to_map(self.fc1(tokens))
        if hidden.requires_grad:  # torch's faster GELU takes contiguous tensors only.
            return self.fc2(F.gelu(to_tokens(conv_norm(hidden, self.depthwise))))
        return self.fc2(to_tokens(conv_norm(hidden, self.depthwise, activation=F.gelu)))


class Block(nn.Module):
    """Attention, then a feed-forward layer, each after a norm and around a skip connection."""

    def __init__(self, width: int, attn: nn.Module, mlp: nn.Module, eps: float = 1e-5, drop_path: float = 0.0) -> None:
        super().__init__()
        self.norm1 = nn.LayerNorm(width, eps)
        self.attn = attn
        self.norm2 = nn.LayerNorm(width, eps)
        self.mlp = mlp
        self.drop_path = DropPath(drop_path)

    def forward(self, tokens: Tensor) -> Tensor:
        tokens = self.drop_path.add(tokens, self.attn(self.norm1(tokens)))
        return self.drop_path.add(tokens, self.mlp(self.norm2(tokens)))


class OverlappingStage(nn.Module):
    """From one (B, C, H, W) map to the next: a strided convolution over overlapping patches, then blocks."""

    def __init__(self, inputs: int, width: int, stride: int, blocks: list[Block], eps: float, norm: nn.Module) -> None:
        super().__init__()
        self.embed = Conv2d(inputs, width, 2 * stride - 1, stride, stride - 1)
        self.embed_norm = nn.LayerNorm(width, eps)
        self.blocks = nn.Sequential(*blocks)
        self.norm = norm

    def forward(self, x: Tensor) -> Tensor:
        return to_map(self.norm(self.blocks(self.embed_norm(to_tokens(self.embed(x))))))


class StagedEncoder(Encoder):
    """Each stage takes the map that the one before it gave."""

    stages: nn.ModuleList

    def forward(self, x: Tensor) -> list[Tensor]:
        maps = []
        for stage in self.stages:
            x = stage(x)
            maps.append(x)
        return maps
