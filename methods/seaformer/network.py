"""SeaFormer-L: a mobile convolutional trunk with attention from stride 16 on, and a light head at stride 8."""

from __future__ import annotations

from typing import TYPE_CHECKING

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from harness import InputError
from harness.nn import SemanticNetwork, State, load_strictly, rename
from methods.parts.layers import Classifier, ConvBN, narrow, resize
from methods.seaformer.attention import Block

if TYPE_CHECKING:
    from harness import Setup
    from methods.seaformer import SeaFormerOptions

STAGES = (
    ((3, 3, 32, 1), (3, 4, 64, 2), (3, 4, 64, 1)),
    ((5, 4, 128, 2), (5, 4, 128, 1)),
    ((3, 4, 192, 2), (3, 4, 192, 1)),
    ((5, 4, 256, 2),),
    ((3, 6, 320, 2),),
)
"""The inverted residuals at strides 4 to 64, as (kernel, expansion, width, stride)."""
ATTENTION = ((16, 2), (20, 4), (24, 6))
"""The key size and feed-forward expansion of the blocks that follow each of the last three stages."""
DROP_PATHS = (0.0, 0.05, 0.1)
FUSION_WIDTHS = (128, 160, 192)

AUTHORS_BACKBONE: list[tuple[str, str | None]] = [
    (r"^linear\.", None),
    (r"\.c\.", ".conv."),
    (r"^smb1\.stem_block\.0\.", "stem."),
    (r"^smb(\d)\.layer(\d)\.conv\.0\.", r"stages.smb\1.layer\2.expand."),
    (r"^smb(\d)\.layer(\d)\.conv\.2\.", r"stages.smb\1.layer\2.depthwise."),
    (r"^smb(\d)\.layer(\d)\.conv\.4\.", r"stages.smb\1.layer\2.project."),
    (r"^(trans\d)\.transformer_blocks\.", r"stages.\1."),
    (r"\.attn\.dwconv\.", ".attn.depthwise."),
    (r"\.attn\.pwconv\.", ".attn.pointwise."),
    (r"\.attn\.proj\.1\.", ".attn.gate."),
    (r"\.proj_encode_(row|column)\.1\.", r".\1s.project."),
    (r"\.pos_emb_(row|column)q\.pos_embed", r".\1s.query_positions"),
    (r"\.pos_emb_(row|column)k\.pos_embed", r".\1s.key_positions"),
]


def join_projections(state: State) -> State:
    """The authors keep queries, keys and values in three layers, which we run as one."""
    joined = {key: tensor for key, tensor in state.items() if not key.endswith("num_batches_tracked")}
    for key in [key for key in joined if ".to_q." in key]:
        parts = [key.replace(".to_q.", f".to_{part}.") for part in "qkv"]
        if not all(part in joined and joined[part].shape[1:] == joined[key].shape[1:] for part in parts):
            raise InputError(f"its tensor '{key}' has no matching ones for keys and values")
        joined[key.replace(".to_q.", ".qkv.")] = torch.cat([joined.pop(part) for part in parts])
    return joined


class InvertedResidual(nn.Module):
    def __init__(self, inputs: int, outputs: int, kernel: int, expansion: int, stride: int) -> None:
        super().__init__()
        hidden = expansion * inputs
        self.expand = ConvBN(inputs, hidden)
        self.depthwise = ConvBN(hidden, hidden, kernel, stride=stride, groups=hidden)
        self.project = ConvBN(hidden, outputs, activation=None)
        self.residual = stride == 1 and inputs == outputs

    def forward(self, x: Tensor) -> Tensor:
        y = self.project(self.depthwise(self.expand(x)))
        return y.add_(x) if self.residual else y


class Backbone(nn.Module):
    """Its stages have the authors' names: `smb` for convolutions, `trans` for attention."""

    def __init__(self, factor: float) -> None:
        super().__init__()
        channels = narrow(32, factor)
        self.stem = ConvBN(3, channels, 3, stride=2)
        self.stages = nn.ModuleDict()
        self.widths: dict[str, int] = {}
        """Of the four stages whose maps the head reads."""
        for number, layers in enumerate(STAGES, 1):
            stage = self.stages[f"smb{number}"] = nn.Sequential()
            for index, (kernel, expansion, width, stride) in enumerate(layers, 1):
                inputs, channels = channels, narrow(width, factor)
                stage.add_module(f"layer{index}", InvertedResidual(inputs, channels, kernel, expansion, stride))
            if number == 2:
                self.widths["smb2"] = channels
            elif number > 2:
                key_size, expansion = ATTENTION[number - 3]
                blocks = (Block(channels, narrow(key_size, factor, 4), expansion, rate) for rate in DROP_PATHS)
                self.stages[f"trans{number - 2}"] = nn.Sequential(*blocks)
                self.widths[f"trans{number - 2}"] = channels

    def forward(self, images: Tensor) -> list[Tensor]:
        """Maps at strides 8, 16, 32 and 64."""
        x, maps = self.stem(images), []
        for name, stage in self.stages.items():
            x = stage(x)
            if name in self.widths:
                maps.append(x)
        return maps


class Fusion(nn.Module):
    """Detail at stride 8, gated by a coarser map."""

    def __init__(self, detail: int, context: int, width: int) -> None:
        super().__init__()
        self.detail = ConvBN(detail, width, activation=None)
        self.gate = ConvBN(context, width, activation=F.hardsigmoid)

    def forward(self, detail: Tensor, context: Tensor) -> Tensor:
        return self.detail(detail) * resize(self.gate(context), detail.shape[-2:])


class LightHead(nn.Module):
    def __init__(self, inputs: list[int], widths: list[int], classes: int) -> None:
        super().__init__()
        details = [inputs[0], *widths[:-1]]
        self.fusions = nn.ModuleList(Fusion(*sizes) for sizes in zip(details, inputs[1:], widths, strict=True))
        self.fuse = ConvBN(widths[-1], widths[-1], groups=widths[-1])
        self.classifier = Classifier(widths[-1], classes)

    def forward(self, maps: list[Tensor]) -> Tensor:
        x, *contexts = maps
        for fusion, context in zip(self.fusions, contexts, strict=True):
            x = fusion(x, context)
        return self.classifier(self.fuse(x))


class SeaFormer(SemanticNetwork):
    def __init__(self, options: SeaFormerOptions, setup: Setup) -> None:
        super().__init__()
        self.backbone = Backbone(options.width)
        widths = [narrow(width, options.width) for width in FUSION_WIDTHS]
        self.head = LightHead(list(self.backbone.widths.values()), widths, setup.classes)

    def forward(self, images: Tensor) -> Tensor:
        return self.head(self.backbone(images))

    def load_pretrained(self, role: str, state: State) -> None:
        load_strictly(self.backbone, join_projections(rename(state, AUTHORS_BACKBONE)))
