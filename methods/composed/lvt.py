"""The Lite Vision Transformer: convolutional attention in the first stage, recursive atrous attention after it."""

import torch.nn.functional as F
from torch import Tensor, nn

from harness.nn import State, rename
from methods.composed.encoder import flatten_pointwise
from methods.composed.tokens import (
    Block,
    FeedForward,
    OverlappingStage,
    ReducedAttention,
    StagedEncoder,
    init_transformer,
    to_map,
    to_tokens,
)
from methods.parts.convolution import Geometry, convolve
from methods.parts.layers import narrow

WIDTHS, HEADS, REDUCTIONS, STRIDES = (64, 64, 160, 256), (2, 2, 5, 8), (1, 4, 2, 1), (4, 2, 2, 2)
FEED_FORWARD_RATIOS = (4, 8, 4, 4)
DEPTH, EPS = 2, 1e-5
TAPS = 9
"""Positions in a 3x3 window."""

_AUTHORS = [
    (r"^(norm|head)\.", None),
    (r"^backbone\.(\d)\.0\.proj", r"stages.\1.embed"),
    (r"^backbone\.(\d)\.0\.norm", r"stages.\1.embed_norm"),
    (r"^backbone\.(\d)\.1\.", r"stages.\1.blocks."),
    (r"attn\.attn\.", "attn.scores."),
    (r"attn\.weight\.", "attn.values."),
    (r"attn\.ds\.", "attn.atrous."),
    (r"mlp\.depconv", "mlp.depthwise"),
]


class ConvolutionalAttention(nn.Module):
    """Mixes the nine positions of 3x3 windows at stride 2, by weights that come straight from the pooled input."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.scale = (width // heads) ** -0.5
        self.scores = nn.Linear(width, heads * TAPS * TAPS)
        self.values = nn.Conv2d(TAPS * width, TAPS * width, 1, groups=TAPS, bias=False)
        self.proj = nn.Linear(width, width)

    def forward(self, tokens: Tensor) -> Tensor:
        pooled = to_tokens(F.avg_pool2d(to_map(tokens), 2, ceil_mode=True))
        weights = (self.scores(pooled) * self.scale).unflatten(3, (self.heads, TAPS, TAPS)).softmax(-1)

        windows = F.pad(tokens, (0, 0, 1, 1, 1, 1)).unfold(1, 3, 2).unfold(2, 3, 2)  # (B, h, w, C, 3, 3)
        values = to_tokens(self.values(to_map(windows.movedim(3, 5).flatten(3))))
        mixed = weights @ values.unflatten(3, (TAPS, self.heads, -1)).transpose(3, 4)  # (B, h, w, heads, 9, C / heads)

        columns = mixed.permute(0, 3, 5, 4, 1, 2).flatten(1, 3).flatten(2)
        summed = F.fold(columns, (tokens.shape[1], tokens.shape[2]), 3, padding=1, stride=2)
        return self.proj(to_tokens(summed))


class RecursiveAtrousAttention(ReducedAttention):
    """Attention whose queries see three dilations of one depthwise kernel, applied twice with the same weights."""

    def __init__(self, width: int, heads: int, reduction: int) -> None:
        super().__init__(width, heads, reduction, bias=False, eps=EPS)
        self.atrous = nn.Conv2d(width, width, 3, groups=width, bias=False)

    def queries(self, tokens: Tensor) -> Tensor:
        x = to_map(self.q(tokens))
        near, middle, far = (
            F.silu(convolve(x, self.atrous.weight, None, Geometry((rate, rate), (1, 1), (rate, rate), x.shape[1])))
            for rate in (1, 3, 5)
        )
        return to_tokens(near + middle + far)

    def forward(self, tokens: Tensor) -> Tensor:
        first = F.silu(super().forward(tokens))
        return F.silu(super().forward(first + tokens))


def _block(stage: int, width: int) -> Block:
    if stage == 0:
        attention: nn.Module = ConvolutionalAttention(width, HEADS[stage])
    else:
        attention = RecursiveAtrousAttention(width, HEADS[stage], REDUCTIONS[stage])
    return Block(width, attention, FeedForward(width, FEED_FORWARD_RATIOS[stage], mix=stage > 0), EPS)


class LiteVisionTransformer(StagedEncoder):
    def __init__(self, width_factor: float) -> None:
        super().__init__()
        self.channels = tuple(narrow(c, width_factor, 4 * heads) for c, heads in zip(WIDTHS, HEADS, strict=True))
        self.stages = nn.ModuleList()
        for stage, (inputs, width) in enumerate(zip((3, *self.channels), self.channels, strict=False)):
            blocks = [_block(stage, width) for _ in range(DEPTH)]
            self.stages.append(OverlappingStage(inputs, width, STRIDES[stage], blocks, EPS, nn.Identity()))
        init_transformer(self)

    def convert(self, state: State) -> State:
        renamed = rename(state, _AUTHORS)
        return renamed | flatten_pointwise({key: tensor for key, tensor in renamed.items() if ".mlp." in key})
