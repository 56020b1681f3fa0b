"""Carrying trained weights over to the same network with other classes.

A tensor depends on the classes if its shape does. An axis with one entry for each class needs no explanation. For any
other, a module's `class_slots` gives, by the name of its layer, (blocks, first): the axis is that many equal blocks,
and in each the classes' entries start at `first`, class after class. Without that the tensor starts afresh.
"""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn

from harness.data.model import class_key
from harness.nn import State


def shared_classes(old: Sequence[str], new: Sequence[str]) -> dict[int, int]:
    """The old index of each new one that has it."""
    known = {class_key(name): index for index, name in enumerate(old)}
    return {index: known[class_key(name)] for index, name in enumerate(new) if class_key(name) in known}


def _sources(
    length: int, each: int, slots: tuple[int, int] | None, counts: tuple[int, int], shared: Mapping[int, int]
) -> Tensor:
    """For each entry of a new axis, which grows by `each` with a class, its place on the old one, or -1."""
    old, new = counts
    if not slots and (each, length) != (1, new):
        return torch.full((length,), -1)
    blocks, first = slots or (1, 0)
    width = each // blocks
    before = torch.arange(length + each * (old - new)).view(blocks, -1)
    by_class = before[:, first : first + old * width].split(width, 1)
    classes = [by_class[shared[index]] if index in shared else torch.full((blocks, width), -1) for index in range(new)]
    return torch.cat([before[:, :first], *classes, before[:, first + old * width :]], 1).flatten()


def transfer(
    state: State, network: nn.Module, old: Sequence[str], new: Sequence[str], one_more: Mapping[str, torch.Size]
) -> State:
    """`state` for `network`, whose tensors would have the shapes of `one_more` if it had one more class.

    A tensor that fits neither is passed on as it is, for the loader to refuse.
    """
    slots = {
        f"{path}.{layer}".lstrip("."): layout
        for path, module in network.named_modules()
        for layer, layout in getattr(module, "class_slots", {}).items()
    }
    moved, shared = dict(state), shared_classes(old, new)
    for key, fresh in network.state_dict().items():
        growth = [more - length for more, length in zip(one_more.get(key, fresh.shape), fresh.shape, strict=True)]
        expected = tuple(n + each * (len(old) - len(new)) for n, each in zip(fresh.shape, growth, strict=True))
        if not any(growth) or key not in state or state[key].shape != expected:
            continue
        tensor, kept = state[key], torch.ones_like(fresh, dtype=torch.bool)
        for axis, each in enumerate(growth):
            if each:
                plain = (each, fresh.shape[axis]) == (1, len(new))
                layout = None if plain else slots.get(key.rpartition(".")[0])
                sources = _sources(fresh.shape[axis], each, layout, (len(old), len(new)), shared)
                tensor = tensor.index_select(axis, sources.clamp(min=0))
                kept.index_fill_(axis, (sources < 0).nonzero()[:, 0], False)
        moved[key] = tensor.where(kept, fresh)
    return moved
