"""MiT-B0, SegFormer's encoder."""

from torch import nn

from harness.nn import State, rename
from methods.composed.encoder import flatten_pointwise, join_pieces
from methods.composed.tokens import (
    Block,
    FeedForward,
    OverlappingStage,
    ReducedAttention,
    StagedEncoder,
    init_transformer,
)
from methods.parts.layers import narrow

WIDTHS, HEADS, REDUCTIONS, STRIDES = (32, 64, 160, 256), (1, 2, 5, 8), (8, 4, 2, 1), (4, 2, 2, 2)
DEPTH, DROP_PATH, EPS = 2, 0.1, 1e-6

_NVLABS = [
    (r"^head\.", None),
    *[(rf"^patch_embed{stage + 1}\.proj", f"stages.{stage}.embed") for stage in range(4)],
    *[(rf"^patch_embed{stage + 1}\.norm", f"stages.{stage}.embed_norm") for stage in range(4)],
    *[(rf"^block{stage + 1}\.", f"stages.{stage}.blocks.") for stage in range(4)],
    *[(rf"^norm{stage + 1}\.", f"stages.{stage}.norm.") for stage in range(4)],
    (r"dwconv\.dwconv", "depthwise"),
]
_TRANSFORMERS = [
    (r"^classifier\.", None),
    (r"^(segformer\.)?encoder\.", ""),
    (r"^patch_embeddings\.(\d)\.proj", r"stages.\1.embed"),
    (r"^patch_embeddings\.(\d)\.layer_norm", r"stages.\1.embed_norm"),
    (r"^block\.(\d)\.", r"stages.\1.blocks."),
    (r"^layer_norm\.(\d)\.", r"stages.\1.norm."),
    (r"layer_norm_(\d)", r"norm\1"),
    (r"attention\.self\.query", "attn.q"),
    (r"attention\.self\.key\.(\w+)", r"attn.kv.\1#0"),
    (r"attention\.self\.value\.(\w+)", r"attn.kv.\1#1"),
    (r"attention\.self\.sr", "attn.sr"),
    (r"attention\.self\.layer_norm", "attn.norm"),
    (r"attention\.output\.dense", "attn.proj"),
    (r"mlp\.dense(\d)", r"mlp.fc\1"),
]
_MMSEG = [
    (r"^layers\.(\d)\.0\.projection", r"stages.\1.embed"),
    (r"^layers\.(\d)\.0\.norm", r"stages.\1.embed_norm"),
    (r"^layers\.(\d)\.1\.", r"stages.\1.blocks."),
    (r"^layers\.(\d)\.2\.", r"stages.\1.norm."),
    (r"attn\.attn\.out_proj", "attn.proj"),
    (r"ffn\.layers\.0", "mlp.fc1"),
    (r"ffn\.layers\.1", "mlp.depthwise"),
    (r"ffn\.layers\.4", "mlp.fc2"),
]


class MixTransformer(StagedEncoder):
    def __init__(self, width_factor: float, inner_eps: float) -> None:
        """`inner_eps` is that of the norms after the patch embeddings and the key reductions."""
        super().__init__()
        self.channels = tuple(narrow(c, width_factor, 4 * heads) for c, heads in zip(WIDTHS, HEADS, strict=True))
        self.stages = nn.ModuleList()
        for stage, (inputs, width) in enumerate(zip((3, *self.channels), self.channels, strict=False)):
            blocks = [
                Block(
                    width,
                    ReducedAttention(width, HEADS[stage], REDUCTIONS[stage], bias=True, eps=inner_eps),
                    FeedForward(width, 4, mix=True),
                    EPS,
                    DROP_PATH * (stage * DEPTH + index) / (len(WIDTHS) * DEPTH - 1),
                )
                for index in range(DEPTH)
            ]
            end_norm = nn.LayerNorm(width, EPS)
            self.stages.append(OverlappingStage(inputs, width, STRIDES[stage], blocks, inner_eps, end_norm))
        init_transformer(self)

    def convert(self, state: State) -> State:
        """From the layout of NVlabs, of transformers or of mmsegmentation."""
        converted: State = {}
        for key, tensor in rename(state, [*_NVLABS, *_TRANSFORMERS, *_MMSEG]).items():
            attention, packed, kind = key.partition("attn.in_proj_")
            if packed:
                width = len(tensor) // 3
                converted[f"{attention}q.{kind}"], converted[f"{attention}kv.{kind}"] = tensor[:width], tensor[width:]
            else:
                converted[key] = tensor
        return flatten_pointwise(join_pieces(converted))
