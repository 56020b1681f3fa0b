"""Box arithmetic. Boxes are (..., 4) float32 x1, y1, x2, y2; RoIs are (R, 5), with the image's index in front."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

MAX_LOG_RATIO = math.log(1000 / 16)


def constant(values: Sequence[Any], device: torch.device, dtype: torch.dtype = torch.float32) -> Tensor:
    """Host values on a device, without waiting for the work that is queued there."""
    return torch.tensor(values, dtype=dtype).to(device, non_blocking=True)


def as_rois(boxes: Sequence[Tensor]) -> Tensor:
    """Join each image's (N, 4) boxes."""
    return torch.cat([torch.cat([own.new_full((len(own), 1), index), own], 1) for index, own in enumerate(boxes)])


def _centres_and_sides(boxes: Tensor) -> tuple[Tensor, Tensor]:
    return (boxes[..., :2] + boxes[..., 2:]) / 2, boxes[..., 2:] - boxes[..., :2]


def encode(boxes: Tensor, priors: Tensor, std: tuple[float, float] = (1, 1)) -> Tensor:
    """The deltas that turn `priors` into `boxes`, divided by `std`: one value for shifts, one for log sizes."""
    (centres, sides), (prior_centres, prior_sides) = _centres_and_sides(boxes), _centres_and_sides(priors)
    return torch.cat([(centres - prior_centres) / prior_sides / std[0], (sides / prior_sides).log() / std[1]], -1)


def decode(deltas: Tensor, priors: Tensor, std: tuple[float, float] = (1, 1)) -> Tensor:
    """The inverse of `encode`, in float32 and with limited growth."""
    deltas = deltas.float()
    centres, sides = _centres_and_sides(priors)
    centres = centres + sides * (deltas[..., :2] * std[0])
    halves = sides * (deltas[..., 2:] * std[1]).clamp(-MAX_LOG_RATIO, MAX_LOG_RATIO).exp() / 2
    return torch.cat([centres - halves, centres + halves], -1)


def clip(boxes: Tensor, size: tuple[int, int]) -> Tensor:
    """To an image of (height, width)."""
    return boxes.clamp(min=0).minimum(constant([size[1], size[0]] * 2, boxes.device))


def rescale(boxes: Tensor, size: tuple[int, int], new_size: tuple[int, int]) -> Tensor:
    """From an image of `size` to the same image at `new_size`, both (height, width)."""
    return boxes * constant([new_size[1] / size[1], new_size[0] / size[0]] * 2, boxes.device)


def overlaps(few: Tensor, many: Tensor) -> Tensor:
    """(N, M) IoU. Each coordinate is made contiguous, which is what keeps it fast for a whole image's anchors."""
    left, top, right, bottom = few.T[:, :, None]
    x1, y1, x2, y2 = many.T.contiguous()
    shared = right.minimum(x2).sub_(left.maximum(x1)).clamp_(min=0)
    shared *= bottom.minimum(y2).sub_(top.maximum(y1)).clamp_(min=0)
    union = ((right - left) * (bottom - top) + (x2 - x1) * (y2 - y1)).sub_(shared)
    return shared.div_(union.clamp_(min=1e-6))
