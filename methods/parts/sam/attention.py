"""Fused attention on a grid of tokens, with a bias for each key's row and one for its column.

Queries, keys and values are (B, heads, N, D), and the biases (B, heads, N, H) and (B, heads, N, W), where N = H * W.
The result is (B, N, heads, D). Their sum for all pairs would take 1 GiB an image in ViT-H, so it is never made whole.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from methods.parts.sam.pieces import at_once


def attend_in_pieces(query: Tensor, key: Tensor, value: Tensor, by_row: Tensor, by_column: Tensor) -> Tensor:
    """Makes the bias for a few heads, or some queries of one, at a time."""
    batch, heads, count, channels = query.shape
    attended = query.new_empty(batch, count, heads, channels)
    most_heads, most_queries = at_once(batch * count**2, query.device), at_once(batch * count, query.device)
    for head in range(0, heads, most_heads):
        own = slice(head, head + most_heads)
        keys, values = key[:, own].contiguous(), value[:, own].contiguous()
        for first in range(0, count, most_queries):
            some = slice(first, first + most_queries)
            bias = (by_row[:, own, some, :, None] + by_column[:, own, some, None, :]).flatten(3)
            output = F.scaled_dot_product_attention(query[:, own, some], keys, values, bias)
            attended[:, some, own] = output.transpose(1, 2)
    return attended


def attend_folded(query: Tensor, key: Tensor, value: Tensor, by_row: Tensor, by_column: Tensor) -> Tensor:
    """Each query carries its biases as further channels, and each key a one in those of its row and its column."""
    height, width, channels = by_row.shape[-1], by_column.shape[-1], query.shape[-1]
    rows, columns = (torch.eye(side, dtype=key.dtype, device=key.device) for side in (height, width))
    places = torch.cat([rows[:, None].expand(-1, width, -1), columns.expand(height, -1, -1)], -1).flatten(0, 1)
    query = torch.cat([query, by_row * channels**0.5, by_column * channels**0.5], -1)
    key = torch.cat([key, places.expand(*key.shape[:2], -1, -1)], -1)
    wide = query.shape[-1] + -query.shape[-1] % 8  # FlashAttention wants one width for all three, in eights.
    query, key, value = (F.pad(each, (0, wide - each.shape[-1])) for each in (query, key, value))
    return F.scaled_dot_product_attention(query, key, value, scale=channels**-0.5)[..., :channels].transpose(1, 2)


def attend(query: Tensor, key: Tensor, value: Tensor, by_row: Tensor, by_column: Tensor) -> Tensor:
    """Folding more than doubles the products, which only a GPU's 16-bit kernels repay: they take no bias."""
    folds = query.is_cuda and query.dtype != torch.float32
    return (attend_folded if folds else attend_in_pieces)(query, key, value, by_row, by_column)
