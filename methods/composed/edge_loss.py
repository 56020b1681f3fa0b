"""The Edge Learning Loss: the edges of the predicted class probabilities should be the boundaries of the labels."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from harness.nn import IGNORE

Kernel = list[list[int]]


def _with_transpose(kernel: Kernel) -> list[Kernel]:
    return [kernel, [list(column) for column in zip(*kernel, strict=True)]]


OPERATORS: dict[str, tuple[list[Kernel], float]] = {
    "scharr": (_with_transpose([[-3, 0, 3], [-10, 0, 10], [-3, 0, 3]]), 16),
    "sobel": (_with_transpose([[-1, 0, 1], [-2, 0, 2], [-1, 0, 1]]), 4),
    "prewitt": (_with_transpose([[-1, 0, 1], [-1, 0, 1], [-1, 0, 1]]), 3),
    "roberts": ([[[0, 0, 0], [0, 1, 0], [0, 0, -1]], [[0, 0, 0], [0, 0, 1], [0, -1, 0]]], 2**0.5),
    "laplacian": ([[[0, 1, 0], [1, -4, 1], [0, 1, 0]]], 1),
}
"""The kernels, and their joint magnitude at a straight step from 0 to 1, by which they are divided."""

FLOOR = 0.01
"""Magnitudes stay this far from 0 and 1, which bounds the gradients of the root and of the logarithm."""


def _any_in_window(mask: Tensor) -> Tensor:
    """(..., H, W) bool to (..., H - 2, W - 2): whether a 3x3 window holds a true value."""
    rows = mask[..., :-2, :] | mask[..., 1:-1, :] | mask[..., 2:, :]
    return rows[..., :-2] | rows[..., 1:-1] | rows[..., 2:]


def boundaries(labels: Tensor, classes: int) -> Tensor:
    """(B, H, W) labels to (B, K, H - 2, W - 2) bool: each class's 3x3 dilation without its erosion."""
    one_hot = labels.byte()[:, None] == torch.arange(classes, dtype=torch.uint8, device=labels.device)[:, None, None]
    return _any_in_window(one_hot) & _any_in_window(~one_hot)


class EdgeLoss(nn.Module):
    """Binary cross-entropy of each class's edge magnitude against its boundary.

    A window that holds an ignored pixel or reaches beyond the image adds nothing. As in the mask loss, the mean is
    still over all pixels.
    """

    kernels: Tensor

    def __init__(self, operator: str) -> None:
        super().__init__()
        kernels, step_response = OPERATORS[operator]
        self.register_buffer("kernels", torch.tensor(kernels) / step_response, persistent=False)

    def magnitude(self, probabilities: Tensor) -> Tensor:
        """(B, K, H, W) to (B, K, H - 2, W - 2) float32, from FLOOR upwards."""
        classes = probabilities.shape[1]
        with torch.autocast(probabilities.device.type, enabled=False):
            responses = [
                F.conv2d(probabilities.float(), kernel.expand(classes, 1, 3, 3), groups=classes)
                for kernel in self.kernels
            ]
        return sum((response.square() for response in responses), start=responses[0].new_full((), FLOOR**2)).sqrt()

    def forward(self, probabilities: Tensor, labels: Tensor) -> Tensor:
        """Of (B, K, H, W) class probabilities and (B, H, W) labels."""
        magnitude = self.magnitude(probabilities).clamp_max(1 - FLOOR)
        likelihood = torch.where(boundaries(labels, probabilities.shape[1]), magnitude, 1 - magnitude)
        counted = ~_any_in_window(labels == IGNORE)
        return -(likelihood.log().sum(1) * counted).sum() / probabilities.numel()
