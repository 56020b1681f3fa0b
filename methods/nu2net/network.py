"""NU2Net: a small U-Net that adds a bounded correction to the image and then stretches each channel into range."""

from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from harness.nn import EnhancerNetwork, State, load_strictly, rename
from methods.parts.convolution import Conv2d
from methods.parts.layers import resize

WIDTHS = (64, 128, 256, 512)
LAST_WIDTH = 16
SIDE_MULTIPLE = 16


def block(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(Conv2d(inputs, outputs, 3, padding=1), nn.InstanceNorm2d(outputs), nn.ELU())


def stretch_into_range(images: Tensor) -> Tensor:
    """If any value of the (B, 3, H, W) batch is outside 0 to 1, stretch every channel of every image to that range."""
    low, high = images.amin((2, 3), keepdim=True), images.amax((2, 3), keepdim=True)
    outside = (low.min() < 0) | (high.max() > 1)
    return torch.where(outside, (images - low) / (high - low + 1e-7), images)


class NU2Net(EnhancerNetwork):
    def __init__(self) -> None:
        super().__init__()
        self.stem = Conv2d(3, WIDTHS[0], 3, padding=1)
        self.encoder = nn.ModuleList(block(*widths) for widths in pairwise((WIDTHS[0], *WIDTHS)))
        self.decoder = nn.ModuleList(block(*widths) for widths in pairwise((*reversed(WIDTHS), LAST_WIDTH)))
        self.output = Conv2d(LAST_WIDTH, 3, 1)

    def forward(self, images: Tensor) -> Tensor:
        """(B, 3, H, W) RGB from 0 to 1, in and out."""
        x, skips = self.stem(images), []
        for stage, encode in enumerate(self.encoder):
            x = encode(F.max_pool2d(x, 2) if stage else x)
            skips.append(x)
        x = skips.pop()
        for decode in self.decoder:
            x = decode(x)
            if skips:
                skip = skips.pop()
                x = skip + resize(x, skip.shape[-2:], align_corners=True)
        return stretch_into_range(images + self.output(x).float().tanh())

    def loss(self, raw: Tensor, reference: Tensor) -> dict[str, Tensor]:
        return {"l1": F.l1_loss(self(raw), reference)}

    def predict(self, image: Tensor) -> Tensor:
        size = image.shape[-2:]
        working_size = [max(side // SIDE_MULTIPLE, 1) * SIDE_MULTIPLE for side in size]
        enhanced = self(F.interpolate(image, working_size, mode="bilinear", antialias=True))
        return F.interpolate(enhanced, size, mode="bilinear", align_corners=True)

    def import_checkpoint(self, state: State) -> None:
        # The decoder's stages may be numbered from either end. Their widths tell which.
        first = state.get("decoder.d_stage1.0.out.0.bias")
        numbers = (4, 3, 2, 1) if first is None or first.numel() == LAST_WIDTH else (1, 2, 3, 4)
        rules = [
            (r"^encoder\.e_stage1\.0\.", "stem."),
            *((rf"^encoder\.e_stage{stage + 1}\.1\.out\.", f"encoder.{stage}.") for stage in range(4)),
            *((rf"^decoder\.d_stage{number}\.0\.out\.", f"decoder.{stage}.") for stage, number in enumerate(numbers)),
            (r"^decoder\.output\.0\.", "output."),
        ]
        load_strictly(self, rename(state, rules))
