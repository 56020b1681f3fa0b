"""3x3 convolutions by Winograd's F(4x4, 3x3), with a quarter of the products (Lavin and Gray, CVPR 2016).

torch has no such kernel for a CPU, where wide convolutions are bound by arithmetic.
"""

from functools import cache

import torch
import torch.nn.functional as F
from torch import Tensor, nn

TILE = 4
_INPUT = (
    (4, 0, -5, 0, 1, 0),
    (0, -4, -4, 1, 1, 0),
    (0, 4, -4, -1, 1, 0),
    (0, -2, -1, 2, 1, 0),
    (0, 2, -1, -2, 1, 0),
    (0, 4, 0, -5, 0, 1),
)
_KERNEL_24THS = ((6, 0, 0), (-4, -4, -4), (-4, 4, -4), (1, 2, 4), (1, -2, 4), (0, 0, 24))
_OUTPUT = ((1, 1, 1, 1, 1, 0), (0, 1, -1, 2, -2, 0), (0, 1, 1, 4, 4, 0), (0, 1, -1, 8, -8, 1))
LEAST_CHANNELS, LEAST_PIXELS = 128, 1024
"""Below either, the transforms cost about as much as they save."""


@cache
def _transform(line: tuple[tuple[int, ...], ...], divisor: int = 1) -> Tensor:
    """Of a flattened square, from that of a line."""
    matrix = torch.tensor(line, dtype=torch.float32, device="cpu")
    return torch.kron(matrix, matrix) / divisor**2


def winograd(x: Tensor, weight: Tensor) -> Tensor:
    """`F.conv2d(x, weight, padding=1)` in float32, channels-last."""
    batch, inputs, height, width = x.shape
    rows, columns = -(-height // TILE), -(-width // TILE)
    padded = F.pad(x.permute(0, 2, 3, 1), (0, 0, 1, TILE * columns + 1 - width, 1, TILE * rows + 1 - height))
    pixels = torch.arange(padded.shape[:3].numel()).view(padded.shape[:3])
    patches = pixels.unfold(1, TILE + 2, TILE).unfold(2, TILE + 2, TILE).permute(3, 4, 0, 1, 2)
    tiles = _transform(_INPUT) @ padded.flatten(0, 2).index_select(0, patches.flatten()).view(36, -1)
    kernels = _transform(_KERNEL_24THS, 24) @ weight.permute(2, 3, 1, 0).reshape(9, -1)
    products = tiles.view(36, -1, inputs) @ kernels.view(36, inputs, -1)
    output = (_transform(_OUTPUT) @ products.view(36, -1)).view(TILE, TILE, batch, rows, columns, -1)
    whole = output.permute(2, 3, 0, 4, 1, 5).reshape(batch, TILE * rows, TILE * columns, -1)
    return whole[:, :height, :width].contiguous().permute(0, 3, 1, 2)


def convolve(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """A convolution padded to keep the size. Without gradients it is always the direct one, which rounds less."""
    large = min(weight.shape[:2]) >= LEAST_CHANNELS and x.numel() >= LEAST_PIXELS * x.shape[1]
    on_cpu = x.is_cpu and x.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
    if weight.shape[2:] == (3, 3) and large and on_cpu and torch.is_grad_enabled():
        return winograd(x, weight) if bias is None else winograd(x, weight) + bias[:, None, None]
    return F.conv2d(x, weight, bias, padding=weight.shape[-1] // 2)


class Conv2d(nn.Conv2d):
    """`nn.Conv2d`, which trains through `convolve` where its shape allows."""

    def forward(self, x: Tensor) -> Tensor:
        plain = (self.kernel_size, self.stride, self.padding, self.dilation) == ((3, 3), (1, 1), (1, 1), (1, 1))
        if self.training and plain and self.groups == 1 and self.padding_mode == "zeros":
            return convolve(x, self.weight, self.bias)
        return super().forward(x)
