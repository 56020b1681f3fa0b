"""SAM as its authors wrote it, and its weights in each layout."""

import re
from functools import cache, partial

import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from segment_anything import modeling

from harness.nn import rename
from methods.parts.sam.model import FROM_HUB
from methods.parts.sam.variants import VARIANTS

TO_OFFICIAL = (
    *FROM_HUB,
    (r"^frequencies$", "prompt_encoder.pe_layer.positional_encoding_gaussian_matrix"),
    (r"\.mask_embed\.conv1\.", ".mask_downscaling.0."),
    (r"\.mask_embed\.norm1\.", ".mask_downscaling.1."),
    (r"\.mask_embed\.conv2\.", ".mask_downscaling.3."),
    (r"\.mask_embed\.norm2\.", ".mask_downscaling.4."),
    (r"\.mask_embed\.conv3\.", ".mask_downscaling.6."),
)


@cache
def hub_state(encoder):
    return load_file(hf_hub_download(VARIANTS[encoder].repo, "model.safetensors"))


def official_vit_b():
    """segment-anything's own ViT-B with the real weights."""
    from segment_anything import build_sam_vit_b

    with torch.device("meta"):
        sam = build_sam_vit_b()
    sam.load_state_dict(rename(hub_state("vit-b"), TO_OFFICIAL), assign=True)
    sam.pixel_mean = torch.tensor([123.675, 116.28, 103.53]).view(-1, 1, 1)
    sam.pixel_std = torch.tensor([58.395, 57.12, 57.375]).view(-1, 1, 1)
    return sam.requires_grad_(False)


def scramble(module):
    """Give every tensor values of its own, so that no zero or repeated one hides a mistake."""
    with torch.no_grad():
        for name, tensor in module.state_dict().items():
            if tensor.is_floating_point():
                tensor.add_(0.1 * (torch.rand_like(tensor) if "running_var" in name else torch.randn_like(tensor)))
    return module


def official_tiny():
    """segment-anything's modules in the shape of our `tiny`, with random weights."""
    tiny = VARIANTS["tiny"]
    encoder = modeling.ImageEncoderViT(
        embed_dim=tiny.width,
        depth=tiny.depth,
        num_heads=tiny.heads,
        out_chans=tiny.channels,
        norm_layer=partial(torch.nn.LayerNorm, eps=1e-6),
        use_rel_pos=True,
        window_size=14,
        global_attn_indexes=tiny.global_blocks,
    )
    decoder = modeling.MaskDecoder(
        transformer_dim=tiny.channels,
        transformer=modeling.TwoWayTransformer(2, tiny.channels, 8, 8 * tiny.channels),
        iou_head_hidden_dim=tiny.channels,
    )
    prompts = modeling.PromptEncoder(tiny.channels, (64, 64), (1024, 1024), 16)
    return scramble(modeling.Sam(encoder, prompts, decoder)).requires_grad_(False)


def official_masks(sam, embedding, prompts):
    """(R, 256, 256) single-mask logits."""
    dense = sam.prompt_encoder.no_mask_embed.weight.view(1, -1, 1, 1)
    return sam.mask_decoder(embedding, sam.prompt_encoder.get_dense_pe(), prompts, dense, False)[0][:, 0]


def with_hub_names(sam):
    """The encoder and decoder of our SAM under the names that transformers gives them, written out apart from ours."""
    exact = {
        "patch_embed.proj": "patch_embed.projection",
        "neck.0": "neck.conv1",
        "neck.1": "neck.layer_norm1",
        "neck.2": "neck.conv2",
        "neck.3": "neck.layer_norm2",
        "output_upscaling.0": "upscale_conv1",
        "output_upscaling.1": "upscale_layer_norm",
        "output_upscaling.3": "upscale_conv2",
        "image_encoder": "vision_encoder",
        "blocks": "layers",
        ".norm": ".layer_norm",
    }
    state = {}
    for key, tensor in sam.state_dict().items():
        if key.startswith(("image_encoder.", "mask_decoder.")):
            for ours, theirs in exact.items():
                key = key.replace(ours, theirs)
            if "hypernetworks" in key or "iou_prediction" in key:
                key = re.sub(r"layers\.(\d)", lambda found: ("proj_in", "layers.0", "proj_out")[int(found[1])], key)
            state[key] = tensor
    return state
