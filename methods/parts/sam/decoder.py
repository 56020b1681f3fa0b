"""SAM's mask decoder for all regions of one image at once.

A region has about ten tokens and the image has thousands, so every projection that SAM applies to the image is applied
to the tokens instead, transposed. The result is the same. The regions share one image embedding until the first layer
has written to it.
"""

from typing import Any

import torch
import torch.nn.functional as F
from segment_anything.modeling import MaskDecoder, TwoWayTransformer
from torch import Tensor, nn

from harness.nn import declare_macs

# Letters in the products: r region, t token, h head, d channel of a head, c channel of the image.


def _weights(*modules: nn.Module) -> int:
    """What one vector costs in the linear layers of these modules."""
    return sum(layer.weight.numel() for each in modules for layer in each.modules() if isinstance(layer, nn.Linear))


def _read_image(attention: Any, queries: Tensor, image: Tensor, placed: Tensor) -> Tensor:
    """(R, T, C) queries attend to the image: (N, C) or (R, N, C), and `placed` with its positions added."""
    heads = (attention.num_heads, -1)
    query = attention.q_proj(queries).unflatten(-1, heads)
    # The keys' bias adds the same to every score of a query, which softmax ignores.
    probes = torch.einsum(
        "rthd,hdc->rthc", query * query.shape[-1] ** -0.5, attention.k_proj.weight.unflatten(0, heads)
    )
    pooled = (probes.flatten(1, 2) @ placed.mT).softmax(-1) @ image
    values = torch.einsum("rthc,hdc->rthd", pooled.view_as(probes), attention.v_proj.weight.unflatten(0, heads))
    declare_macs(len(queries) * image.shape[-2] * _weights(attention.k_proj, attention.v_proj))
    return attention.out_proj(values.flatten(2) + attention.v_proj.bias)


def _write_image(attention: Any, placed: Tensor, keys: Tensor, tokens: Tensor) -> Tensor:
    """The image attends to (R, T, C) tokens. Gives the (R, N, C) update."""
    heads = (attention.num_heads, -1)
    key = attention.k_proj(keys).unflatten(-1, heads)
    key = key * key.shape[-1] ** -0.5
    probes = torch.einsum("rthd,hdc->rthc", key, attention.q_proj.weight.unflatten(0, heads))
    offsets = torch.einsum("rthd,hd->rth", key, attention.q_proj.bias.unflatten(0, heads))
    scores = (probes.flatten(1, 2) @ placed.mT).unflatten(1, offsets.shape[1:]) + offsets[..., None]
    value = attention.v_proj(tokens).unflatten(-1, heads)
    updates = torch.einsum("rthd,chd->rthc", value, attention.out_proj.weight.unflatten(1, heads))
    declare_macs(len(tokens) * placed.shape[-2] * _weights(attention.q_proj, attention.out_proj))
    return torch.baddbmm(attention.out_proj.bias, scores.softmax(1).flatten(1, 2).mT, updates.flatten(1, 2))


def _subpixels(layer: Any, x: Tensor) -> Tensor:
    """A 2x2 transposed convolution from (..., C) to (..., 4, C'), which leaves its four outputs side by side."""
    return F.linear(x, layer.weight.permute(2, 3, 1, 0).flatten(0, 2), layer.bias.repeat(4)).unflatten(-1, (4, -1))


class RegionDecoder(MaskDecoder):
    """Its tensors have segment-anything's names. It gives the single-mask output, and no predicted quality."""

    def __init__(self, channels: int) -> None:
        transformer = TwoWayTransformer(depth=2, embedding_dim=channels, num_heads=8, mlp_dim=8 * channels)
        super().__init__(transformer_dim=channels, transformer=transformer, iou_head_hidden_dim=channels)

    def forward(self, image: Tensor, positions: Tensor, prompts: Tensor) -> Tensor:
        """(R, 4h, 4w) mask logits over the whole input.

        `image` is the (h, w, C) embedding plus the dense prompt, `positions` is like it, and `prompts` is (R, P, C).
        """
        height, width, _ = image.shape
        outputs = torch.cat([self.iou_token.weight, self.mask_tokens.weight])
        tokens = torch.cat([outputs.expand(len(prompts), -1, -1), prompts], 1)
        mask_token, pixels = self._transform(image.flatten(0, 1), positions.flatten(0, 1), tokens)

        first, norm, _, second, _ = self.output_upscaling
        pixels = F.gelu(F.layer_norm(_subpixels(first, pixels), norm.weight.shape, norm.weight, norm.bias, norm.eps))
        pixels = F.gelu(_subpixels(second, pixels))
        logits = self.output_hypernetworks_mlps[0](mask_token) @ pixels.flatten(1, 3).mT
        declare_macs(len(prompts) * _weights(self.iou_prediction_head, self.output_hypernetworks_mlps[1:]))
        nested = logits.view(-1, height, width, 2, 2, 2, 2)
        return nested.permute(0, 1, 3, 5, 2, 4, 6).reshape(-1, 4 * height, 4 * width)

    def _transform(self, image: Tensor, positions: Tensor, prompts: Tensor) -> tuple[Tensor, Tensor]:
        """The two-way transformer. Gives the first mask token, (R, 1, C), and each region's image, (R, N, C)."""
        tokens = prompts
        for layer in self.transformer.layers:
            if layer.skip_first_layer_pe:
                tokens = layer.norm1(layer.self_attn(tokens, tokens, tokens))
            else:
                queries = tokens + prompts
                tokens = layer.norm1(tokens + layer.self_attn(queries, queries, tokens))
            placed = image + positions
            tokens = layer.norm2(tokens + _read_image(layer.cross_attn_token_to_image, tokens + prompts, image, placed))
            tokens = layer.norm3(tokens + layer.mlp(tokens))
            image = layer.norm4(image + _write_image(layer.cross_attn_image_to_token, placed, tokens + prompts, tokens))

        final, token = self.transformer.final_attn_token_to_image, tokens[:, 1:2]
        token = token + _read_image(final, token + prompts[:, 1:2], image, image + positions)
        declare_macs(len(tokens) * (tokens.shape[1] - 1) * _weights(final.q_proj, final.out_proj))
        return self.transformer.norm_final_attn(token), image
