"""A convolution with the norm, shortcut and activation that follow it, in the order that is fastest on a CPU.

Without gradients, fixed statistics are folded into a kernel that is packed once for oneDNN, which applies the rest as
it writes. Wide 3x3 kernels go through Winograd's transforms. Anywhere but on a `plain_cpu` these are torch's layers.
"""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from methods.parts.derived import derived, needs_gradient, plain_cpu
from methods.parts.winograd import apply_points, count_tiles, kernel_points, winograd

Activation = Callable[[Tensor], Tensor]
Kernel = tuple[Tensor, Tensor | None]
"""Weight and bias."""
LEAST_CHANNELS, LEAST_TILES, LEAST_LEARNING_TILES = 48, 12, 24
"""Below these, Winograd's transforms and larger kernels cost about as much as they save."""


def relu6_(x: Tensor) -> Tensor:
    return F.relu6(x, inplace=True)


_FUSED: dict[Activation | None, tuple[str, list[float], str]] = {
    None: ("none", [], ""),
    F.relu_: ("relu", [], ""),
    relu6_: ("hardtanh", [0.0, 6.0], ""),
    F.gelu: ("gelu", [], "none"),
}


class Geometry(NamedTuple):
    """In the order that oneDNN takes."""

    padding: Any = (0, 0)
    stride: Any = (1, 1)
    dilation: Any = (1, 1)
    groups: int = 1


SAME_3X3 = Geometry((1, 1))


def _suits_winograd(x: Tensor, shape: Sequence[int], geometry: Geometry, least_tiles: int) -> bool:
    wide = geometry == SAME_3X3 and tuple(shape[2:]) == (3, 3) and min(shape[:2]) >= LEAST_CHANNELS
    return wide and len(x) * count_tiles(*x.shape[2:]) >= least_tiles and min(x.shape[2:]) > 2


def finish(y: Tensor, add: Tensor | None, activation: Activation | None) -> Tensor:
    y = y if add is None else y.add_(add)
    return activation(y) if activation else y


def convolve(x: Tensor, weight: Tensor, bias: Tensor | None = None, geometry: Geometry | None = None) -> Tensor:
    """With any weights, and with gradients. By default it is padded to keep the size."""
    geometry = geometry or Geometry((weight.shape[2] // 2, weight.shape[3] // 2))
    if plain_cpu(x) and _suits_winograd(x, weight.shape, geometry, LEAST_LEARNING_TILES):
        return winograd(x, weight, bias)
    return F.conv2d(x, weight, bias, geometry.stride, geometry.padding, geometry.dilation, geometry.groups)


class _Packed:
    """A kernel in oneDNN's layout for the latest input. One packed for another shape can be ten times as slow."""

    def __init__(self, weight: Tensor, bias: Tensor | None, geometry: Geometry) -> None:
        self.weight, self.bias = weight.detach().contiguous(), None if bias is None else bias.detach()
        self.geometry = geometry
        self.latest: tuple[Any, Tensor] = (None, self.weight)

    def __call__(self, x: Tensor, activation: Activation | None) -> Tensor:
        (made_for, packed), work = self.latest, (x.shape, torch.get_num_threads())
        if made_for != work:
            packed = torch.ops.mkldnn._reorder_convolution_weight(self.weight, *self.geometry, list(x.shape))
            self.latest = work, packed
        x = x.contiguous(memory_format=torch.channels_last)
        return torch.ops.mkldnn._convolution_pointwise(x, packed, self.bias, *self.geometry, *_FUSED[activation])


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
    if _suits_winograd(x, shape, geometry, LEAST_TILES):

        def transform() -> Kernel:
            weight, bias = kernel()
            return kernel_points(weight).mT.contiguous().mT, bias

        return finish(apply_points(x, *derived((name, "points"), sources, transform)), add, activation)
    packed = derived((name, geometry), sources, lambda: _Packed(*kernel(), geometry))
    if add is None and activation in _FUSED:
        return packed(x, activation)
    return finish(packed(x, None), add, activation)


def is_fixed(norm: nn.Module | None) -> bool:
    """Whether it is absent, a BatchNorm that predicts, or a frozen norm with the same tensors."""
    if isinstance(norm, nn.modules.batchnorm._BatchNorm):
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
