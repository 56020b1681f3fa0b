"""Whole trained models of the UWSegFormer release, of NVlabs' SegFormer and of mmsegmentation, under our names."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from harness import InputError
from harness.nn import State, rename
from methods.composed.encoder import Encoder, join_pieces

if TYPE_CHECKING:
    from methods.composed import ComposedOptions

Rules = list[tuple[str, str | None]]


def _per_scale(theirs: str, ours: str) -> Rules:
    """The releases number the scales from 1, and we from 0."""
    return [(theirs.format(scale + 1), ours.format(scale)) for scale in range(4)]


_UIQA: Rules = [
    *_per_scale(r"^embeddings_{}\.patch_embeddings", "embeddings.{}.patches"),
    *_per_scale(r"^embeddings_{}\.position_embeddings", "embeddings.{}.positions"),
    *_per_scale(r"^encoder\.encoder_norm{}", "reconstructions.{}.token_norm"),
    *_per_scale(r"^reconstruct_{}", "reconstructions.{}"),
    (r"^encoder\.layer\.", "layers."),
    *_per_scale(r"\.attn_norm{}", ".query_norms.{}"),
    (r"\.attn_norm\.", ".joint_norm."),
    *_per_scale(r"channel_attn\.query{}\.(\d+)\.weight", r"attention.queries.{}.weight#\1"),
    (r"channel_attn\.(key|value)\.(\d+)\.weight", r"attention.\1.weight#\2"),
    *_per_scale(r"channel_attn\.out{}", "attention.outputs.{}"),
    *_per_scale(r"\.ffn_norm{}", ".mlp_norms.{}"),
    *_per_scale(r"\.ffn{}", ".mlps.{}"),
]
_PYRAMID: Rules = [(r"^psp_modules\.(\d)\.1\.", r"pyramid.convs.\1."), (r"^bottleneck\.", "pyramid.fuse.")]
_DECODERS: dict[str, Rules] = {
    "segformer": [
        *_per_scale(r"^linear_c{}\.proj", "projections.{}"),
        (r"^(linear_fuse|fusion_conv)\.", "fuse."),
        (r"^linear_pred\.", "classifier."),
    ],
    "maa": [
        (r"^inj_module\.embedding_list\.", "values."),
        (r"^inj_module\.act_embedding_list\.", "gates."),
        (r"^linear_fuse\.", "fuse."),
    ],
    "fcn": [(r"^conv_cat\.", "fuse.")],
    "psp": _PYRAMID,
    "aspp": [
        (r"^image_pool\.1\.", "image_pool."),
        (r"^aspp_modules\.", "branches."),
        (r"^bottleneck\.", "fuse."),
        (r"^c1_bottleneck\.", "skip."),
        (r"^sep_bottleneck\.", "refine."),
        (r"(depthwise|pointwise)_conv\.", r"\1."),
    ],
    "uper": [
        *_PYRAMID,
        (r"^lateral_convs\.", "laterals."),
        (r"^fpn_convs\.", "outputs."),
        (r"^fpn_bottleneck\.", "fuse."),
    ],
}
_DECODER_MARKS = {
    "inj_module.embedding_list.0": "maa",
    "linear_c1.proj": "segformer",
    "fusion_conv.conv": "segformer",
    "conv_cat.conv": "fcn",
    "sep_bottleneck.0": "aspp",
    "fpn_bottleneck.conv": "uper",
    "psp_modules.0": "psp",
}
"""The first of these layers that a head has tells its kind."""


def _take(state: State, prefix: str) -> State:
    """Remove the tensors under a prefix, and give them without it."""
    return {key.removeprefix(prefix): state.pop(key) for key in list(state) if key.startswith(prefix)}


def _check_options(uiqa: State, head: State, options: ComposedOptions) -> None:
    """A run's settings must describe its network, so name those that the checkpoint needs rather than adopt them."""
    needed: dict[str, object] = {"uiqa": bool(uiqa)}
    head_keys = [found for key in uiqa if (found := re.match(r"encoder\.layer\.(\d+)\.channel_attn\.key\.(\d+)", key))]
    if head_keys:
        needed["uiqa_layers"] = len({found[1] for found in head_keys})
        needed["uiqa_heads"] = len({found[2] for found in head_keys})
    if kinds := [kind for mark, kind in _DECODER_MARKS.items() if any(key.startswith(mark) for key in head)]:
        needed["decoder"] = kinds[0]
        if kinds[0] == "segformer":
            needed["segformer_variant"] = "mmseg" if "fusion_conv.conv.weight" in head else "nvlabs"
    flags = [f"--set {name}={str(value).lower()}" for name, value in needed.items() if getattr(options, name) != value]
    if flags:
        raise InputError(f"it holds another variant of the network; add {' '.join(flags)}")


def convert_checkpoint(state: State, encoder: Encoder, options: ComposedOptions) -> State:
    """Tensors that belong to no part keep their names, so that strict loading reports them."""
    rest = dict(state)
    uiqa, backbone = _take(rest, "backbone.mtc."), _take(rest, "backbone.")
    head, auxiliary = _take(rest, "decode_head."), _take(rest, "auxiliary_head.")
    _check_options(uiqa, head, options)
    # NVlabs' head inherits a classifier that it never calls.
    classifier: Rules = [(r"^conv_seg\.", None if "linear_pred.weight" in head else "classifier.")]
    parts = {
        "encoder": encoder.convert(backbone),
        "uiqa": join_pieces(rename(uiqa, _UIQA)),
        "decoder": rename(head, [*classifier, *_DECODERS[options.decoder]]),
        "auxiliary": rename(auxiliary, [(r"^conv_seg\.", "classifier.")]) if options.auxiliary_weight else {},
    }
    return rest | {f"{part}.{key}": tensor for part, tensors in parts.items() for key, tensor in tensors.items()}
