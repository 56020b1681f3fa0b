"""What prediction derives from weights, such as folded and packed kernels, kept for as long as the weights stand."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.optim.optimizer import register_optimizer_step_post_hook
from torch.utils.weak import WeakIdKeyDictionary

from harness.nn.cost import counting

_SUPPORTED = torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability().startswith("AVX")


def plain_cpu(x: Tensor) -> bool:
    """Whether `x` is float32 on an x86 CPU, and nothing compiles, exports, counts or casts what is done to it."""
    if torch.compiler.is_compiling() or torch.compiler.is_exporting() or torch.jit.is_tracing():
        return False
    ordinary = x.is_cpu and x.dtype == torch.float32 and x.numel() > 0
    return _SUPPORTED and ordinary and not torch.is_autocast_enabled("cpu") and not counting()


def needs_gradient(*tensors: Tensor | None) -> bool:
    return torch.is_grad_enabled() and any(each is not None and each.requires_grad for each in tensors)


class _Entry(NamedTuple):
    stamp: list[tuple[int, int]]
    held: list[Tensor]
    """The sources' memory, so that no other tensor takes its address."""
    learns: bool
    value: Any


_kept = WeakIdKeyDictionary()


def derived[T](name: Hashable, sources: Sequence[Tensor | None], make: Callable[[], T]) -> T:
    """`make()`, which reads only `sources`: parameters and buffers, not views of them. The first owns the result.

    It is made again after a source is written to or replaced, and after any optimiser's step, as fused ones leave no
    trace on a tensor. Nor does a write through `.data`, which must be followed by `forget`.
    """
    tensors = [each for each in sources if each is not None]
    if any(each.is_inference() for each in tensors):  # These keep no count of writes.
        return make()
    stamp = [(each.data_ptr(), each._version) for each in tensors]
    entries = _kept.setdefault(tensors[0], {})
    if name not in entries or entries[name].stamp != stamp:
        with torch.inference_mode(False), torch.no_grad():
            learns = any(each.requires_grad for each in tensors)
            entries[name] = _Entry(stamp, [each.detach() for each in tensors], learns, make())
    return entries[name].value


def forget(*_: Any) -> None:
    """Drop all that comes from weights that learn."""
    for owner, entries in list(_kept.items()):
        if any(entry.learns for entry in entries.values()):
            del _kept[owner]


register_optimizer_step_post_hook(forget)
