"""Counting multiply-accumulates as the papers do."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode

aten = torch.ops.aten


@dataclass
class Macs:
    layers: int = 0
    """Convolutions and linear layers."""
    products: int = 0
    """Other matrix products: attention, fused or not."""


_open_counts: list[Macs] = []


def counting() -> bool:
    """Whether `count_macs` is watching, which knows only torch's ordinary operators."""
    return bool(_open_counts)


def declare_macs(saved: int, spent: int = 0) -> None:
    """Call in `forward` with what the published layers cost beyond the cheaper order computed there.

    `spent` is what that order costs in matrix products that the published network lacks, which are left out.
    """
    for count in _open_counts:
        count.layers += saved
        count.products -= spent


def _dense(out: Tensor, x: Tensor, weight: Tensor, *_: Any) -> int:
    return out.numel() * math.prod(weight.shape[1:])


def _transposed(out: Tensor, x: Tensor, weight: Tensor, *_: Any) -> int:
    return x.numel() * math.prod(weight.shape[1:])


def _product(out: Tensor, left: Tensor, *_: Any) -> int:
    return out.numel() * left.shape[-1]


def _added_product(out: Tensor, bias: Tensor, left: Tensor, *_: Any) -> int:
    return _product(out, left)


def _attention(out: Tensor, query: Tensor, key: Tensor, value: Tensor, *_: Any) -> int:
    return math.prod(out.shape[:-1]) * key.shape[-2] * (query.shape[-1] + value.shape[-1])


_LAYERS: dict[Any, Callable[..., int]] = {
    **dict.fromkeys((aten.linear, aten.conv1d, aten.conv2d, aten.conv3d), _dense),
    **dict.fromkeys((aten.conv_transpose1d, aten.conv_transpose2d, aten.conv_transpose3d), _transposed),
}
_PRODUCTS: dict[Any, Callable[..., int]] = {
    **dict.fromkeys((aten.mm, aten.bmm), _product),
    **dict.fromkeys((aten.addmm, aten.baddbmm), _added_product),
    aten.scaled_dot_product_attention: _attention,
}


class _Counter(TorchDispatchMode):
    """In inference mode it meets `linear` and attention whole, before they become indistinguishable products."""

    def __init__(self, count: Macs) -> None:
        super().__init__()
        self.count = count

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs, op = kwargs or {}, func.overloadpacket
        if op in (aten.matmul, aten.einsum, aten.tensordot):
            with self:
                return func.decompose(*args, **kwargs)
        out = func(*args, **kwargs)
        if op in _LAYERS:
            self.count.layers += _LAYERS[op](out, *args)
        elif op in _PRODUCTS:
            self.count.products += _PRODUCTS[op](out, *args)
        return out


@contextmanager
def count_macs() -> Iterator[Macs]:
    """Count what runs inside, without gradients."""
    count, fast_path = Macs(), torch.backends.mha.get_fastpath_enabled()
    torch.backends.mha.set_fastpath_enabled(False)  # It hides a whole attention layer in one operator.
    _open_counts.append(count)
    try:
        with torch.inference_mode(), _Counter(count):
            yield count
    finally:
        _open_counts.pop()
        torch.backends.mha.set_fastpath_enabled(fast_path)
