"""From tokens to logits at four times their resolution.

Only the image's own features pass BatchNorm. The mean token of a few images says what those show, so it must stay.
"""

import torch.nn.functional as F
from timm.layers import LayerNorm2d
from torch import Tensor, nn

from methods.parts.convolution import Conv2d
from methods.parts.layers import Classifier, ConvBN, resize


class Block(nn.Module):
    """Two 3x3 convolutions beside a shortcut."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm_in, self.norm_out = LayerNorm2d(width, eps=1e-5), LayerNorm2d(width, eps=1e-5)
        self.convs = nn.Sequential(Conv2d(width, width, 3, padding=1), nn.GELU(), Conv2d(width, width, 3, padding=1))

    def forward(self, x: Tensor) -> Tensor:
        x = self.norm_in(x)
        return self.norm_out(x + self.convs(x))


class Refinement(nn.Module):
    """Doubles a map's resolution. Each cell predicts its own four quarters, and the image's features correct them."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.smooth = Conv2d(inputs, width, 1)
        self.quarters = Conv2d(inputs, 4 * width, 1)
        self.guide = Conv2d(width, width, 1)
        self.block = Block(width)

    def forward(self, x: Tensor, guide: Tensor) -> Tensor:
        doubled = resize(self.smooth(x), guide.shape[-2:]) + F.pixel_shuffle(self.quarters(x), 2)
        return self.block(doubled + self.guide(guide))


class Detail(nn.Module):
    """A correction to the tokens' logits, at a quarter of the image's size."""

    def __init__(self, width: int, classes: int) -> None:
        super().__init__()
        half, quarter, stem = width // 2, width // 4, width // 8
        self.fine_guide = nn.Sequential(ConvBN(3, stem, 3, stride=2), ConvBN(stem, quarter, 3, stride=2))
        self.middle_guide = ConvBN(quarter, half, 3, stride=2)
        self.middle = Refinement(width, half)
        self.fine = Refinement(half, quarter)
        self.classifier = Classifier(quarter, classes, dropout=0)

    def forward(self, context: Tensor, images: Tensor) -> Tensor:
        guide = self.fine_guide(images)
        return self.classifier(self.fine(self.middle(context, self.middle_guide(guide)), guide))


class Decoder(nn.Module):
    def __init__(self, channels: int, width: int, classes: int, detail: bool) -> None:
        super().__init__()
        self.reduce = Conv2d(channels, width, 1)
        self.context = Block(width)
        self.classifier = Classifier(width, classes)
        self.detail = Detail(width, classes) if detail else None

    def forward(self, tokens: Tensor, images: Tensor) -> list[Tensor]:
        """The logits of the tokens, and then the refined ones. `images` have 16 pixels a token along each side."""
        context = self.context(self.reduce(tokens))
        coarse = self.classifier(context)
        if self.detail is None:
            return [coarse]
        correction = self.detail(context, images)
        return [coarse, correction + resize(coarse, correction.shape[-2:])]
