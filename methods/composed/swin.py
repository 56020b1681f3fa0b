"""Swin-T as segmentation uses it: any input size, and a norm on each output.

timm's Swin shifts before it pads and shrinks its windows on small maps, so it computes something else at 640x480.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from harness.nn import State, declare_macs, load_strictly, rename
from methods.composed.encoder import Encoder
from methods.composed.tokens import Block, FeedForward, init_transformer, to_map, to_tokens
from methods.parts.convolution import Linear
from methods.parts.layers import narrow

WIDTH, DEPTHS, HEADS = 96, (2, 2, 6, 2), (3, 6, 12, 24)
PATCH, WINDOW, DROP_PATH = 4, 7, 0.3
MASKED = -100.0
"""Added to the score of two tokens that share a window only because the shift wrapped around."""

_SHARED = [
    (r"^(norm|head)\.|relative_position_index$|attn_mask$", None),
    (r"^patch_embed\.(proj|projection)\.", "embed."),
    (r"^patch_embed\.norm\.", "embed_norm."),
    (r"^norm(\d)\.", r"output_norms.\1."),
    (r"^(layers|stages)\.(\d)\.blocks\.", r"stages.\2."),
    (r"attn\.w_msa\.", "attn."),
    (r"relative_position_bias_table", "position_bias"),
    (r"ffn\.layers\.0\.0\.", "mlp.fc1."),
    (r"ffn\.layers\.1\.", "mlp.fc2."),
]


def _pad_to_multiple(tokens: Tensor, multiple: int) -> Tensor:
    bottom, right = -tokens.shape[1] % multiple, -tokens.shape[2] % multiple
    return F.pad(tokens, (0, 0, 0, right, 0, bottom)) if bottom or right else tokens


def _partition(grid: Tensor) -> Tensor:
    """(H, W) to (windows, 49)."""
    return grid.unflatten(1, (-1, WINDOW)).unflatten(0, (-1, WINDOW)).transpose(1, 2).flatten(2).flatten(0, 1)


class WindowAttention(nn.Module):
    relative_index: Tensor

    def __init__(self, width: int, heads: int, shift: int) -> None:
        super().__init__()
        self.heads, self.shift = heads, shift
        self.qkv = Linear(width, 3 * width)
        self.proj = Linear(width, width)
        span = 2 * WINDOW - 1
        self.position_bias = nn.Parameter(0.02 * torch.randn(span * span, heads))
        places = (torch.arange(WINDOW)[:, None] * span + torch.arange(WINDOW)).flatten()
        self.register_buffer("relative_index", places[:, None] - places + span * span // 2, persistent=False)

    def _bias(self, batch: int, height: int, width: int) -> Tensor:
        """(1, heads, 49, 49) for every window, or (B x windows, heads, 49, 49) after a shift."""
        bias = self.position_bias.T[None, :, self.relative_index].contiguous()
        if not self.shift:
            return bias
        rows, columns = (torch.arange(side, device=bias.device) >= side - self.shift for side in (height, width))
        regions = _partition(2 * rows[:, None] + columns)[:, None, None]
        return (bias + MASKED * (regions != regions.mT)).expand(batch, -1, -1, -1, -1).flatten(0, 1)

    def forward(self, tokens: Tensor) -> Tensor:
        batch, rows, columns, _ = tokens.shape
        height, width = rows + -rows % WINDOW, columns + -columns % WINDOW
        y, x = ((torch.arange(side, device=tokens.device) + self.shift) % side for side in (height, width))
        # Padding, shifting and partition are one gather. All of the padding is one zero token, which comes last.
        inside = (y < rows)[:, None] & (x < columns)
        order = _partition((y[:, None] * columns + x).where(inside, rows * columns)).flatten()
        declare_macs(batch * (height * width - rows * columns - 1) * self.qkv.weight.numel())
        packed = self.qkv(F.pad(tokens.flatten(1, 2), (0, 0, 0, 1))[:, :, None]).squeeze(2).index_select(1, order)

        windows = packed.unflatten(1, (-1, WINDOW**2)).flatten(0, 1).unflatten(2, (3, self.heads, -1))
        query, key, value = (each.transpose(1, 2) for each in windows.unbind(2))
        attended = F.scaled_dot_product_attention(query, key, value, self._bias(batch, height, width).to(query.dtype))

        y = (torch.arange(rows, device=tokens.device) - self.shift) % height
        x = (torch.arange(columns, device=tokens.device) - self.shift) % width
        back = (y // WINDOW * width + y % WINDOW)[:, None] * WINDOW + x // WINDOW * WINDOW**2 + x % WINDOW
        merged = attended.transpose(1, 2).reshape(batch, height * width, -1).index_select(1, back.flatten())
        return self.proj(merged.unflatten(1, (rows, columns)))


class PatchMerging(nn.Module):
    """Halves the grid. The four neighbours are concatenated column by column, as in the authors' code."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(4 * width)
        self.reduction = Linear(4 * width, 2 * width, bias=False)

    def forward(self, tokens: Tensor) -> Tensor:
        cells = _pad_to_multiple(tokens, 2).unflatten(2, (-1, 2)).unflatten(1, (-1, 2))
        return self.reduction(self.norm(cells.permute(0, 1, 3, 4, 2, 5).flatten(3)))


class SwinTransformer(Encoder):
    def __init__(self, width_factor: float) -> None:
        super().__init__()
        self.channels = tuple(narrow(WIDTH, width_factor, 4 * HEADS[0]) * 2**stage for stage in range(4))
        self.embed = nn.Conv2d(3, self.channels[0], PATCH, PATCH)
        self.embed_norm = nn.LayerNorm(self.channels[0])
        self.stages = nn.ModuleList()
        for stage, width in enumerate(self.channels):
            blocks = [
                Block(
                    width,
                    WindowAttention(width, HEADS[stage], shift=WINDOW // 2 * (index % 2)),
                    FeedForward(width, 4),
                    drop_path=DROP_PATH * (sum(DEPTHS[:stage]) + index) / (sum(DEPTHS) - 1),
                )
                for index in range(DEPTHS[stage])
            ]
            self.stages.append(nn.Sequential(*blocks))
        self.merges = nn.ModuleList(PatchMerging(width) for width in self.channels[:-1])
        self.output_norms = nn.ModuleList(nn.LayerNorm(width) for width in self.channels)
        init_transformer(self)
        self.embed.reset_parameters()

    def forward(self, images: Tensor) -> list[Tensor]:
        tokens = self.embed_norm(to_tokens(self.embed(to_map(_pad_to_multiple(to_tokens(images), PATCH)))))
        maps = []
        for stage, blocks in enumerate(self.stages):
            tokens = blocks(self.merges[stage - 1](tokens) if stage else tokens)
            maps.append(to_map(self.output_norms[stage](tokens)))
        return maps

    def convert(self, state: State) -> State:
        """From the layout of the authors, of timm or of mmsegmentation."""
        first = int("layers.3.downsample.norm.weight" in state)  # timm files a merge under the stage that follows it.
        merges = [(rf"^(layers|stages)\.{first + index}\.downsample\.", f"merges.{index}.") for index in range(3)]
        converted = rename(state, [*_SHARED, *merges])
        if "patch_embed.projection.weight" in state:  # mmsegmentation merges by channel, then row, then column.
            for key, tensor in converted.items():
                if key.startswith("merges."):
                    converted[key] = tensor.unflatten(-1, (-1, 2, 2)).transpose(-1, -3).flatten(-3)
        return converted

    def load_pretrained(self, state: State) -> None:
        load_strictly(self, self.convert(state), optional=("output_norms.",))
