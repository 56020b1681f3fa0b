"""Mask2Former's transformer decoder, in which a query attends only to the pixels of its mask so far."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from methods.mask2former.deformable import LEVELS
from methods.parts.layers import resize
from methods.parts.queries.transformer import DecoderLayer, init_matrices, perceptron, tokens


class MaskedDecoder(nn.Module):
    class_slots = {"cls_embed": (1, 0)}

    def __init__(self, classes: int, channels: int, queries: int, layers: int) -> None:
        super().__init__()
        self.query_feat = nn.Embedding(queries, channels)
        self.query_embed = nn.Embedding(queries, channels)
        self.level_embed = nn.Embedding(LEVELS, channels)
        self.layers = nn.ModuleList(DecoderLayer(channels, 8 * channels, image_first=True) for _ in range(layers))
        self.post_norm = nn.LayerNorm(channels)
        self.cls_embed = nn.Linear(channels, classes + 1)
        self.mask_embed = perceptron(channels, channels, channels, channels)
        init_matrices(self.layers, normal=True)

    def forward(
        self, features: Tensor, levels: list[Tensor], positions: list[Tensor], shapes: Sequence[Sequence[int]]
    ) -> tuple[Tensor, Tensor]:
        """(L, B, Q, classes + 1) logits and (L, B, Q, C) mask kernels, before the first layer and after each.

        A mask's logits are its kernel's products with the (B, C, h, w) `features`. `levels` and their `positions` are
        tokens of maps of these `shapes`.
        """
        values = [level + own for level, own in zip(levels, self.level_embed.weight, strict=True)]
        keys = [value + position for value, position in zip(values, positions, strict=True)]
        # Resizing is linear: resizing the features once gives the masks that resizing every layer's logits would.
        small_features = [tokens(resize(features.detach(), shape)).transpose(1, 2) for shape in shapes]
        x = self.query_feat.weight.expand(len(features), -1, -1)
        states = [self.post_norm(x)]
        kernels = [self.mask_embed(states[-1])]
        for index, layer in enumerate(self.layers):
            level = index % LEVELS
            visible = kernels[-1].detach() @ small_features[level] >= 0
            visible |= ~visible.any(2, keepdim=True)
            x = layer(x, self.query_embed.weight, keys[level], values[level], visible)
            states.append(self.post_norm(x))
            kernels.append(self.mask_embed(states[-1]))
        return self.cls_embed(torch.stack(states)), torch.stack(kernels)
