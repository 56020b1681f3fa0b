"""What the engine and an instance network hand each other.

The input frame is the resized image that the network sees; the original frame is the image file.
"""

from dataclasses import dataclass

from torch import Tensor


@dataclass(frozen=True)
class Images:
    """A batch, normalised and padded at the bottom and right."""

    pixels: Tensor
    """(B, 3, H, W) float32 RGB, channels-last."""
    sizes: list[tuple[int, int]]
    """Each image's (height, width) in the input frame, without padding."""
    originals: list[tuple[int, int]]
    """Each image's (height, width) in the original frame."""


@dataclass(frozen=True)
class Objects:
    """The true objects of one training image, in the input frame. There may be none."""

    boxes: Tensor
    """(N, 4) float32 x1, y1, x2, y2 in pixels, tight around the masks."""
    labels: Tensor
    """(N,) int64, from 0."""
    masks: Tensor
    """(N, H, W) bool, padded like the batch."""


@dataclass(frozen=True)
class Detections:
    """What a network found in one image, in the original frame."""

    scores: Tensor
    """(N,) float32."""
    labels: Tensor
    """(N,) int64, from 0."""
    masks: Tensor
    """(N, height, width) bool."""

    def __post_init__(self) -> None:
        if not len(self.scores) == len(self.labels) == len(self.masks):
            raise ValueError(f"{len(self.scores)} scores, {len(self.labels)} labels and {len(self.masks)} masks")
