"""The key names of DETR on the Hugging Face hub and of OQTR's own checkpoints."""

import re

import torch

from harness.nn import State, rename

_BOX_LAYERS = [(rf"bbox_embed\.layers\.{index}", f"bbox_embed.{2 * index}") for index in range(3)]

HUB_KEYS = [
    (r"^model\.(backbone)\.conv_encoder\.model", r"\1"),
    (r"^model\.input_projection", "encoder.input_proj"),
    (r"^model\.query_position_embeddings", "decoder.query_embed"),
    (r"^model\.decoder\.layernorm", "decoder.norm"),
    (r"^model\.", ""),
    (r"^class_labels_classifier", "decoder.class_embed"),
    (r"^bbox_predictor", "decoder.bbox_embed"),
    *_BOX_LAYERS,
    (r"self_attn_layer_norm", "norm1"),
    (r"encoder_attn_layer_norm", "norm2"),
    (r"^(encoder.*)final_layer_norm", r"\1norm2"),
    (r"final_layer_norm", "norm3"),
    (r"encoder_attn", "cross_attn"),
    (r"\.fc(\d)", r".linear\1"),
]

AUTHORS_KEYS = [
    (r"^mask_head\.adapt2\.", None),  # Built by the authors' code, but never run.
    (r"^detr\.backbone\.0\.body", "backbone"),
    (r"^detr\.input_proj", "encoder.input_proj"),
    (r"^detr\.transformer\.", ""),
    (r"^detr\.", "decoder."),
    *_BOX_LAYERS,
    (r"multihead_attn", "cross_attn"),
    (r"^cfm\.(rm5\.)?", "fusion."),
    (r"branch0\.0", "short"),
    (r"branch1\.0", "entry"),
    *[(rf"branch1\.{index + 1}", f"long.{index}") for index in range(3)],
    (r"dec\.conv_upsample2", "after_resize"),
    (r"dec\.conv_concat2", "merge"),
    (r"dec\.conv3", "product"),
    (r"dec\.conv5", "logits"),
    (r"\.bn\.", ".norm."),
]


def from_hub(state: State) -> State:
    """A whole DETR of `transformers` under our names, with each attention's three projections joined."""
    state = rename(state, HUB_KEYS)
    for key in list(state):
        if found := re.fullmatch(r"(.*)\.q_proj\.(weight|bias)", key):
            parts = [f"{found[1]}.{name}_proj.{found[2]}" for name in "qkv"]
            if all(part in state for part in parts):
                state[f"{found[1]}.in_proj_{found[2]}"] = torch.cat([state.pop(part) for part in parts])
    return state
