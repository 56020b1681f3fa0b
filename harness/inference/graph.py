"""A semantic run as one module, from an image's bytes to its labels, in operations that ONNX has."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from harness.compute.enhance import enhanced
from harness.data.augment import input_size, padded_size
from harness.inference.model import TrainedModel
from harness.inference.networks import OwnNetwork
from harness.recipe import Size


def _resample(image: Tensor, axis: int, length: int, source: Tensor, by_area: Tensor) -> Tensor:
    """Means over windows, from a running sum. A window one pixel wide gives bilinear interpolation."""
    step = source / length
    width = step.where(by_area, 1.0)
    starts = ((torch.arange(length) + 0.5) * step - width / 2).clamp(min=0).minimum(source - width)
    sums = image.cumsum(axis)

    def at(places: Tensor) -> tuple[Tensor, Tensor]:
        """The sum to the end of each place's pixel, and the part of it that lies beyond the place."""
        whole = places.floor().minimum(source - 1)
        beyond = (whole + 1 - places).view(-1, *[1] * (2 - axis))
        return sums.index_select(axis, whole.long()), beyond * image.index_select(axis, whole.long())

    (first, after_start), (last, after_end) = at(starts), at(starts + width)
    return (last - first + after_start - after_end) / width


def resized(image: Tensor, size: Size) -> Tensor:
    """`resize_image` without its rounding, for an (H, W, 3) float image whose size the graph does not know."""
    height, width = (torch.scalar_tensor(side, dtype=torch.float32) for side in image.shape[:2])
    by_area = (height > 2 * size.height) & (width > 2 * size.width)
    rows = _resample(image, 0, size.height, height, by_area)
    whole = rows.round()  # In float32, long sums stay precise only of whole numbers, or of small ones.
    return _resample(whole, 1, size.width, width, by_area) + _resample(rows - whole, 1, size.width, width, by_area)


class Graph(nn.Module):
    """(1, H, W, 3) uint8 RGB to (1, H, W) uint8 labels and (1, K, h, w) logits.

    H and W are those of `size` where the recipe keeps the aspect ratio or has an enhancer, and are otherwise free.
    """

    def __init__(self, model: TrainedModel, size: Size) -> None:
        super().__init__()
        own = model.network
        assert isinstance(own, OwnNetwork)
        self.network, self.enhancer, self.plain = own.network, model.enhancer, own.plain
        self.enhancer_size = model.working_size(size)
        self.inner = input_size(size, own.recipe)
        self.padded = padded_size([self.inner], own.recipe)
        self.mean, self.std = torch.tensor(own.recipe.mean), torch.tensor(own.recipe.std)
        self.order, self.outputs = torch.tensor(own.order), torch.tensor(own.outputs, dtype=torch.uint8)

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor]:
        height, width = image.shape[1:3]
        pixels = image[0].float()
        if self.enhancer:
            pixels = enhanced(self.enhancer, resized(pixels, self.enhancer_size)).float()
        pixels = ((resized(pixels, self.inner) - self.mean) / self.std).permute(2, 0, 1)[None]
        pixels = F.pad(pixels, (0, self.padded.width - self.inner.width, 0, self.padded.height - self.inner.height))
        logits = self.network(pixels)
        shape = tuple(
            (2 * side * padded + inner) // (2 * inner) if padded > inner else side
            for side, padded, inner in zip((height, width), self.padded[::-1], self.inner[::-1], strict=True)
        )
        if self.plain:
            labels = F.interpolate(logits, shape, mode="bilinear", align_corners=self.network.align_corners).argmax(1)
        else:
            labels = self.network.predict(pixels, shape)
        if self.padded != self.inner:
            labels = labels.index_select(1, torch.arange(height)).index_select(2, torch.arange(width))
        return self.outputs[labels], logits.index_select(1, self.order)
