"""A convolution with the norm, shortcut and activation that follow it, in the order that is fastest on a CPU.

Without gradients, fixed statistics are folded into a kernel that is packed once for oneDNN, which applies the rest as
it writes. Wide 3x3 kernels go through Winograd's transforms. Anywhere but on a `plain_cpu` these are torch's layers.
"""

from collections.abc import Callable, Hashable, Sequence
from typing import Any

import torch.nn.functional as F
from torch import Tensor, nn

from methods.parts.derived import derived, needs_gradient, plain_cpu
from methods.parts.direct import FUSED, Activation, Geometry, Packed, direct, relu6_
from methods.parts.winograd import apply_points, count_tiles, kernel_points, winograd

__all__ = ["Activation", "Conv2d", "Geometry", "Linear", "conv_norm", "convolve", "relu6_"]

Kernel = tuple[Tensor, Tensor | None]
"""Weight and bias."""
LEAST_CHANNELS, LEAST_TILES = 32, 16
"""Below these, Winograd's transforms and larger kernels cost about as much as they save."""


def _winograd_tile(x: Tensor, shape: Sequence[int], geometry: Geometry, learns: bool) -> int:
    """The side of the tiles that suit this convolution, or 0. Training also transforms the kernel at every step."""
    if geometry != Geometry((1, 1)) or tuple(shape[2:]) != (3, 3) or min(x.shape[2:]) <= 2:
        return 0
    for tile, least_channels in ((4, LEAST_CHANNELS if learns else 1.5 * LEAST_CHANNELS), (2, 3 * LEAST_CHANNELS)):
        tiles = len(x) * count_tiles(x.shape[2], x.shape[3], tile)
        if min(shape[:2]) >= least_channels and tiles >= LEAST_TILES * (1 + learns):
            return tile
    return 0


def finish(y: Tensor, add: Tensor | None, activation: Activation | None) -> Tensor:
    y = y if add is None else y.add_(add)
    return activation(y) if activation else y


def convolve(x: Tensor, weight: Tensor, bias: Tensor | None = None, geometry: Geometry | None = None) -> Tensor:
    """With any weights, and with gradients. By default it is padded to keep the size."""
    geometry = geometry or Geometry((weight.shape[2] // 2, weight.shape[3] // 2))
    if not plain_cpu(x):
        return F.conv2d(x, weight, bias, geometry.stride, geometry.padding, geometry.dilation, geometry.groups)
    tile = _winograd_tile(x, weight.shape, geometry, learns=True)
    return winograd(x, weight, bias, tile) if tile else direct(x, weight, bias, geometry)


def convolve_fixed(
    x: Tensor,
    name: Hashable,
    sources: Sequence[Tensor | None],
    kernel: Callable[[], Kernel],
    shape: Sequence[int],
    geometry: Geometry,
    add: Tensor | None = None,
    activation: Activation | None = None,
) -> Tensor:
    """On a `plain_cpu` without gradients, with a `kernel` of this `shape` that is `derived` from `sources`."""
    if tile := _winograd_tile(x, shape, geometry, learns=False):

        def transform() -> Kernel:
            weight, bias = kernel()
            return kernel_points(weight, tile).mT.contiguous().mT, bias

        return finish(apply_points(x, *derived((name, tile), sources, transform)), add, activation)
    packed = derived((name, geometry), sources, lambda: Packed(*kernel(), geometry))
    if add is None and activation in FUSED:
        return packed(x, activation)
    return finish(packed(x, None), add, activation)


def is_fixed(norm: nn.Module | None) -> bool:
    """Whether it is absent, a BatchNorm that predicts, or a frozen norm with the same tensors."""
    if isinstance(norm, nn.modules.batchnorm._NormBase):
        return not norm.training and norm.track_running_stats and norm.affine
    return norm is None or hasattr(norm, "running_var")


def norm_tensors(norm: Any) -> list[Tensor | None]:
    """With the count of batches, which alone shows that training has moved the statistics."""
    if norm is None:
        return []
    return [norm.weight, norm.bias, norm.running_mean, norm.running_var, getattr(norm, "num_batches_tracked", None)]


def fold(weight: Tensor, bias: Tensor | None, norm: Any) -> Kernel:
    """The kernel that does the work of this one and of a fixed norm after it."""
    if norm is None:
        return weight, bias
    scale = norm.weight * (norm.running_var + getattr(norm, "eps", 1e-5)).rsqrt()
    mean = norm.running_mean if bias is None else norm.running_mean - bias
    return weight * scale.view(-1, 1, 1, 1), norm.bias - mean * scale


def conv_norm(
    x: Tensor,
    conv: nn.Conv2d,
    norm: nn.Module | None = None,
    *,
    add: Tensor | None = None,
    activation: Activation | None = None,
) -> Tensor:
    """`activation(norm(conv(x)) + add)`. `F.relu_`, `relu6_` and `F.gelu` cost no pass of their own."""
    weight, bias = conv.weight, conv.bias
    if not plain_cpu(x) or conv.padding_mode != "zeros" or isinstance(conv.padding, str):
        y = conv._conv_forward(x, weight, bias)
        return finish(y if norm is None else norm(y), add, activation)
    geometry = Geometry(conv.padding, conv.stride, conv.dilation, conv.groups)
    if is_fixed(norm):
        sources = [weight, bias, *norm_tensors(norm)]
        if not needs_gradient(x, add, *sources):
            return convolve_fixed(
                x, norm is None, sources, lambda: fold(weight, bias, norm), weight.shape, geometry, add, activation
            )
        if x[:, 0].numel() >= weight[0].numel() * conv.stride[0] ** 2:  # The kernel is smaller than its output.
            (weight, bias), norm = fold(weight, bias, norm), None
    y = convolve(x, weight, bias, geometry)
    return finish(y if norm is None else norm(y), add, activation)


class Conv2d(nn.Conv2d):
    """`nn.Conv2d` through `conv_norm`."""

    def forward(self, x: Tensor) -> Tensor:
        return conv_norm(x, self)


class Linear(nn.Linear):
    """`nn.Linear` of (B, H, W, C) tokens as a 1x1 convolution, which is faster where the layer is narrow."""

    def forward(self, tokens: Tensor, activation: Activation | None = None) -> Tensor:
        if tokens.ndim != 4 or not plain_cpu(tokens):
            return finish(super().forward(tokens), None, activation)
        x, weight, bias = tokens.permute(0, 3, 1, 2), self.weight, self.bias
        kernel = weight[..., None, None]
        if needs_gradient(x, weight, bias):
            return finish(direct(x, kernel, bias, Geometry()).permute(0, 2, 3, 1), None, activation)
        y = convolve_fixed(
            x, "linear", [weight, bias], lambda: (kernel, bias), kernel.shape, Geometry(), None, activation
        )
        return y.permute(0, 2, 3, 1)
