"""Frozen SAM, with only the parts that a method uses, and the layouts that its weights come in."""

import math

import torch
from torch import Tensor, nn

from harness.nn import State, load_strictly, rename
from methods.parts.sam.decoder import RegionDecoder
from methods.parts.sam.encoder import ImageEncoder
from methods.parts.sam.variants import PATCH, Variant

FROM_HUB = (
    (r"^vision_encoder\.layers\.", "image_encoder.blocks."),
    (r"^vision_encoder\.", "image_encoder."),
    (r"\.patch_embed\.projection\.", ".patch_embed.proj."),
    (r"\.neck\.conv1\.", ".neck.0."),
    (r"\.neck\.layer_norm1\.", ".neck.1."),
    (r"\.neck\.conv2\.", ".neck.2."),
    (r"\.neck\.layer_norm2\.", ".neck.3."),
    (r"\.upscale_conv1\.", ".output_upscaling.0."),
    (r"\.upscale_layer_norm\.", ".output_upscaling.1."),
    (r"\.upscale_conv2\.", ".output_upscaling.3."),
    (r"\.layer_norm", ".norm"),
    (r"(_mlps\.\d|_head)\.layers\.0\.", r"\1.layers.1."),
    (r"\.proj_in\.", ".layers.0."),
    (r"\.proj_out\.", ".layers.2."),
    (r"\.point_embed\.", ".point_embeddings."),
    (r"^shared_image_embedding\.positional_embedding$", "frequencies"),
    (r"^prompt_encoder\.shared_embedding\.positional_embedding$", None),  # The same tensor again.
)
"""From the names of transformers to those of segment-anything."""

FROM_OFFICIAL = (
    (r"^prompt_encoder\.pe_layer\.positional_encoding_gaussian_matrix$", "frequencies"),
    (r"^prompt_encoder\.no_mask_embed\.weight$", "no_mask"),
    (r"^prompt_encoder\.point_embeddings\.2\.weight$", "top_left"),
    (r"^prompt_encoder\.point_embeddings\.3\.weight$", "bottom_right"),
    (r"^prompt_encoder\.(point_embeddings\.[01]|not_a_point_embed|mask_embed|mask_downscaling)\.", None),
)
"""From segment-anything's names to ours. No method here prompts with points or masks."""


def renamed(state: State) -> State:
    """With our names, from those of transformers or of segment-anything."""
    if any(key.startswith("vision_encoder.") for key in state):
        state = rename(state, FROM_HUB)
    return rename(state, FROM_OFFICIAL)


class Sam(nn.Module):
    """Coordinates are in the input frame. An input stands for the top left of a square with its longer side."""

    def __init__(self, variant: Variant, decoder: bool = True, boxes: bool = False) -> None:
        """`decoder` keeps what makes masks from prompts, and `boxes` what makes prompts from boxes."""
        super().__init__()
        self.image_encoder = ImageEncoder(variant)
        self.unused: list[str] = []
        if decoder:
            self.mask_decoder = RegionDecoder(variant.channels)
            self.frequencies = nn.Parameter(torch.randn(2, variant.channels // 2))
            self.no_mask = nn.Parameter(torch.randn(1, variant.channels))
        else:
            self.unused += ["mask_decoder", "frequencies", "no_mask"]
        if boxes:
            self.top_left = nn.Parameter(torch.randn(1, variant.channels))
            self.bottom_right = nn.Parameter(torch.randn(1, variant.channels))
        else:
            self.unused += ["top_left", "bottom_right"]
        self.requires_grad_(False)

    def own_names(self, state: State) -> State:
        """The tensors that it uses, with our names."""
        return rename(renamed(state), [(rf"^{name}\b", None) for name in self.unused])

    def load(self, state: State) -> None:
        """Take in the hub's `model.safetensors` or the official `.pth`."""
        load_strictly(self, self.own_names(state))

    def box_prompts(self, boxes: Tensor, embedding: Tensor) -> Tensor:
        """(R, 4) boxes to (R, 2, C) prompts for an image embedding of shape (..., h, w)."""
        corners = (boxes.float().view(-1, 2, 2) + 0.5) / (PATCH * max(embedding.shape[-2:]))
        return self._encode(corners) + torch.cat([self.top_left, self.bottom_right])

    def decode(self, embedding: Tensor, prompts: Tensor) -> Tensor:
        """One image's (C, h, w) embedding and (R, P, C) prompts to (R, 4h, 4w) mask logits over the whole input."""
        _, height, width = embedding.shape
        if not len(prompts):  # Still a function of the prompts, so that every trained tensor gets a gradient.
            return prompts.sum((1, 2))[:, None, None].expand(0, 4 * height, 4 * width) + embedding.sum()
        rows, columns = (torch.arange(n, device=embedding.device) + 0.5 for n in (height, width))
        centres = torch.stack(torch.meshgrid(columns, rows, indexing="xy"), -1) / max(height, width)
        return self.mask_decoder(embedding.permute(1, 2, 0) + self.no_mask, self._encode(centres), prompts)

    def _encode(self, points: Tensor) -> Tensor:
        """Random Fourier features of (..., 2) x and y from 0 to 1. No matrix product, which autocast would round."""
        angles = 2 * math.pi * ((2 * points[..., None] - 1) * self.frequencies).sum(-2)
        return torch.cat([angles.sin(), angles.cos()], -1)
