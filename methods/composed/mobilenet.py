"""MobileNetV2 with an output stride of 8, as mmsegmentation arranges it."""

from torch import Tensor, nn

from harness.nn import State, rename
from methods.composed.encoder import Encoder
from methods.parts.convolution import relu6_
from methods.parts.layers import ConvBN, narrow

STEM = 32
STAGES = (
    # Expansion, width, blocks; stride and dilation, which apply to the first block alone.
    (1, 16, 1, 1, 1),
    (6, 24, 2, 2, 1),
    (6, 32, 3, 2, 1),
    (6, 64, 4, 1, 2),
    (6, 96, 3, 1, 2),
    (6, 160, 3, 1, 4),
    (6, 320, 1, 1, 4),
)
OUTPUTS = (1, 2, 4, 6)

_TIMM = [
    (r"^(conv_head|bn2|classifier)\.", None),
    (r"^conv_stem\.", "stem.conv."),
    (r"^bn1\.", "stem.bn."),
    (r"^blocks\.0\.0\.conv_dw\.", "stages.0.0.convs.0.conv."),
    (r"^blocks\.0\.0\.conv_pw\.", "stages.0.0.convs.1.conv."),
    (r"^blocks\.", "stages."),
    *[(rf"\.{name}\.", f".convs.{index}.conv.") for index, name in enumerate(("conv_pw", "conv_dw", "conv_pwl"))],
    *[(rf"\.bn{index + 1}\.", f".convs.{index}.bn.") for index in range(3)],
]
_OPENMMLAB = [
    (r"^backbone\.", ""),
    (r"^(conv2|head)\.", None),
    (r"^conv1\.", "stem."),
    *[(rf"^layer{stage + 1}\.(\d)\.conv\.", rf"stages.{stage}.\1.convs.") for stage in range(len(STAGES))],
]


class InvertedResidual(nn.Module):
    def __init__(self, inputs: int, outputs: int, expansion: int, stride: int = 1, dilation: int = 1) -> None:
        super().__init__()
        hidden = expansion * inputs
        self.residual = stride == 1 and inputs == outputs
        self.convs = nn.Sequential(
            *([ConvBN(inputs, hidden, activation=relu6_)] if expansion > 1 else []),
            ConvBN(hidden, hidden, 3, stride=stride, dilation=dilation, groups=hidden, activation=relu6_),
            ConvBN(hidden, outputs, activation=None),
        )

    def forward(self, x: Tensor) -> Tensor:
        return x + self.convs(x) if self.residual else self.convs(x)


class DilatedMobileNetV2(Encoder):
    """Its maps have strides 4, 8, 8 and 8."""

    def __init__(self, width_factor: float) -> None:
        super().__init__()
        widths = [narrow(width, width_factor) for width in (STEM, *(stage[1] for stage in STAGES))]
        self.channels = tuple(widths[stage + 1] for stage in OUTPUTS)
        self.stem = ConvBN(3, widths[0], 3, stride=2, activation=relu6_)
        self.stages = nn.ModuleList(
            nn.Sequential(
                InvertedResidual(inputs, width, expansion, stride, dilation),
                *(InvertedResidual(width, width, expansion) for _ in range(blocks - 1)),
            )
            for inputs, width, (expansion, _, blocks, stride, dilation) in zip(widths, widths[1:], STAGES, strict=False)
        )

    def forward(self, images: Tensor) -> list[Tensor]:
        x, maps = self.stem(images), []
        for index, stage in enumerate(self.stages):
            x = stage(x)
            if index in OUTPUTS:
                maps.append(x)
        return maps

    def convert(self, state: State) -> State:
        """From the layout of timm, of mmclassification or of mmsegmentation."""
        return rename(state, [*_TIMM, *_OPENMMLAB])
