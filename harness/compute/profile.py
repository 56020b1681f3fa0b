"""Parameters, GFLOPs, FPS and peak memory of a network with random weights."""

from __future__ import annotations

import time
import weakref
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import torch
from torch import nn
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from harness.compute.backend import open_device, place, synchronise
from harness.compute.models import build_network
from harness.compute.serving import example, serving
from harness.nn import Network
from harness.nn.cost import count_macs
from harness.progress import Monitor
from harness.timing import FEWEST_PASSES, speed

if TYPE_CHECKING:
    from harness.settings import Settings

SLOW_PASS_SECONDS = 10.0
"""A pass this long is timed once, after the counting pass as its only warm-up."""


class _LiveBytes(TorchDispatchMode):
    """The most memory that tensors made inside hold at once. PyTorch keeps no such figure for the CPU."""

    def __init__(self) -> None:
        super().__init__()
        self.live: dict[int, int] = {}
        self.peak = 0

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        out = func(*args, **(kwargs or {}))
        given = {id(each.untyped_storage()) for each in tree_leaves((args, kwargs)) if torch.is_tensor(each)}
        for storage in (each.untyped_storage() for each in tree_leaves(out) if torch.is_tensor(each)):
            if id(storage) not in given and id(storage) not in self.live:
                self.live[id(storage)] = storage.nbytes()
                weakref.finalize(storage, self.live.pop, id(storage), None)
        self.peak = max(self.peak, sum(self.live.values()))
        return out


def _count(module: nn.Module, left_out: set[int], trainable: bool = False) -> int:
    kept = (each for each in module.parameters() if id(each) not in left_out)
    return sum(each.numel() for each in kept if each.requires_grad or not trainable)


def count_parameters(network: Network) -> dict[str, Any]:
    """Without the heads that only training uses."""
    left_out = {id(each) for name in network.training_only for each in network.get_submodule(name).parameters()}
    return {
        "params": _count(network, left_out),
        "trainable_params": _count(network, left_out, trainable=True),
        "components": {name: count for name, part in network.components().items() if (count := _count(part, left_out))},
    }


def _time(predict: Callable[[], Any], device: torch.device, seconds: float) -> list[float]:
    """Passes for about `seconds`, after a warm-up a quarter as long."""

    def passes(budget: float, fewest: int) -> list[float]:
        times: list[float] = []
        while not times or (times[-1] < SLOW_PASS_SECONDS and (len(times) < fewest or sum(times) < budget)):
            start = time.perf_counter()
            predict()
            synchronise(device)
            times.append(time.perf_counter() - start)
        return times

    warm_up = passes(seconds / 4, 1)
    return warm_up[-1:] if warm_up[-1] >= SLOW_PASS_SECONDS else passes(seconds, FEWEST_PASSES)


def profile(settings: Settings, classes: int, device: str, seconds: float, precision: str = "fp32") -> dict[str, Any]:
    """Of the whole prediction step on one generated image that is already on the device. No seconds, no FPS."""
    target, recipe = open_device(device), settings.recipe
    network: Any = place(build_network(settings, classes, settings.run.pretrained is not False), target).eval()
    arguments, semantic = example(network, recipe, target), settings.method.task == "semantic"
    torch.backends.cudnn.benchmark = semantic
    with _LiveBytes() as memory, count_macs() as macs:
        found = network.predict(*arguments)
    weights = sum(each.nbytes for each in (*network.parameters(), *network.buffers()))
    times, is_compiled = [], False
    if seconds:
        with serving(network, settings, target, precision, Monitor()) as is_compiled:
            times = _time(lambda: network.predict(*arguments), target, seconds)
    return {
        **count_parameters(network),
        "gflops": macs.layers / 1e9,
        "gflops_full": (macs.layers + macs.products) / 1e9,
        **speed(times),
        "peak_memory_mb": (weights + memory.peak) / 2**20,
        "detections": None if semantic else len(found[0].scores),
        "precision": precision,
        "compiled": is_compiled,
        "batch": 1,
        "size": str(recipe.size),
        "classes": classes,
    }
