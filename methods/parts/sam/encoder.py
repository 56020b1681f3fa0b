"""SAM's image encoder for any input whose sides are multiples of 16, with room for adapters."""

from collections.abc import Collection, Mapping
from copy import deepcopy
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from segment_anything.modeling.image_encoder import Block, PatchEmbed, window_partition, window_unpartition
from torch import Tensor, nn

from harness.nn import declare_macs
from methods.parts.sam.attention import attend
from methods.parts.sam.variants import PATCH, Variant

GRID = 64
"""Tokens along a side of the 1024-pixel square that the position tables were trained for."""
WINDOW = 14


class ChannelNorm(nn.LayerNorm):
    """Layer normalisation of each pixel of a (B, C, H, W) map. It copies nothing if the map is channels-last."""

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)


def _by_offset(table: Tensor, length: int, side: int) -> Tensor:
    """(length, length, D): the row of a relative position table for each query and key on a line of `side` tokens."""
    if len(table) != 2 * side - 1:
        table = F.interpolate(table.T[None], 2 * side - 1, mode="linear")[0].T
    steps = torch.arange(length, device=table.device)
    return table[steps[:, None] - steps + side - 1]


class EncoderBlock(Block):
    """A transformer block on (B, H, W, C) tokens. Gradients bypass its attention and its MLP, as in USIS-SAM."""

    def forward(self, x: Tensor, adapter: Any = None) -> Tensor:
        """An adapter has `after_attention` and `beside_mlp`, each from tokens to tokens."""
        with torch.no_grad():
            attended = self._attention(self.norm1(x))
        x = x + (attended if adapter is None else adapter.after_attention(attended))
        with torch.no_grad():
            update = self.mlp(self.norm2(x))
        return x + update if adapter is None else adapter.beside_mlp(x) + update

    def _attention(self, x: Tensor) -> Tensor:
        qkv = self.attn.qkv(x)
        if not self.window_size:
            return self.attn.proj(self._attend(qkv))

        # SAM pads with zeros before the projections. A zero token projects to the bias, so pad with that after them.
        batch, height, width, channels = x.shape
        rows, columns = height + -height % WINDOW, width + -width % WINDOW
        padded = qkv.new_empty(batch, rows, columns, 3 * channels)
        padded[:, :height, :width] = qkv
        padded[:, height:] = padded[:, :height, width:] = self.attn.qkv.bias
        declare_macs(batch * (rows * columns - height * width) * 4 * channels**2)
        windows, _ = window_partition(padded, WINDOW)
        return self.attn.proj(window_unpartition(self._attend(windows), WINDOW, (rows, columns), (height, width)))

    def _attend(self, qkv: Tensor) -> Tensor:
        """(B, H, W, 3C) to (B, H, W, C): fused attention, biased by the row and column offset of each key."""
        batch, height, width, _ = qkv.shape
        heads, side = self.attn.num_heads, max(height, width)
        query, key, value = qkv.reshape(batch, height * width, 3, heads, -1).permute(2, 0, 3, 1, 4)
        on_grid = query.unflatten(2, (height, width))
        by_row = torch.einsum("bnhwc,hkc->bnhwk", on_grid, _by_offset(self.attn.rel_pos_h, height, side))
        by_column = torch.einsum("bnhwc,wkc->bnhwk", on_grid, _by_offset(self.attn.rel_pos_w, width, side))
        by_row, by_column = by_row.contiguous().flatten(2, 3), by_column.contiguous().flatten(2, 3)
        return attend(query, key, value, by_row, by_column).reshape(batch, height, width, -1)


class ImageEncoder(nn.Module):
    """Its tensors have segment-anything's names.

    An input stands for the top left of a square with its longer side, to which the position tables are resampled.
    """

    def __init__(self, variant: Variant) -> None:
        super().__init__()
        self.patch_embed = PatchEmbed((PATCH, PATCH), (PATCH, PATCH), embed_dim=variant.width)
        self.pos_embed = nn.Parameter(torch.zeros(1, GRID, GRID, variant.width))
        block = partial(
            EncoderBlock,
            variant.width,
            variant.heads,
            norm_layer=partial(nn.LayerNorm, eps=1e-6),
            use_rel_pos=True,
            input_size=(GRID, GRID),
        )
        # Copying two blocks is several times as fast as drawing 600 million numbers that a file will replace.
        whole, windowed = block(window_size=0), block(window_size=WINDOW)
        self.blocks = nn.ModuleList(
            deepcopy(whole if index in variant.global_blocks else windowed) for index in range(variant.depth)
        )
        self.neck = nn.Sequential(
            nn.Conv2d(variant.width, variant.channels, 1, bias=False),
            ChannelNorm(variant.channels, eps=1e-6),
            nn.Conv2d(variant.channels, variant.channels, 3, padding=1, bias=False),
            ChannelNorm(variant.channels, eps=1e-6),
        )

    def forward(
        self, pixels: Tensor, taps: Collection[int] = (), adapters: Mapping[int, nn.Module] | None = None
    ) -> tuple[Tensor, list[Tensor]]:
        """(B, 3, H, W) normalised images to the image embedding and the tapped states, all (B, C, H/16, W/16).

        State i is the output of block i - 1. `adapters` is keyed by block.
        """
        x = self.patch_embed(pixels)
        x = x + self._positions(x.shape[1], x.shape[2])
        states = []
        for index, block in enumerate(self.blocks):
            x = block(x, adapters.get(index) if adapters else None)
            if index + 1 in taps:
                states.append(x.permute(0, 3, 1, 2))
        return self.neck(x.permute(0, 3, 1, 2)), states

    def _positions(self, height: int, width: int) -> Tensor:
        table: Tensor = self.pos_embed
        if (side := max(height, width)) != GRID:
            table = F.interpolate(table.permute(0, 3, 1, 2), (side, side), mode="bicubic").permute(0, 2, 3, 1)
        return table[:, :height, :width]
