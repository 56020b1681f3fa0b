"""`torch.compile`, for the parts of a network whose input always has one shape."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import nn

from harness.nn import SemanticNetwork
from harness.progress import Monitor
from harness.recipe import Recipe

REPAID_FROM = {"cpu": math.inf, "cuda": 5e9}
"""The pixels of training from which `compile: auto` compiles. On a CPU, that would lose the networks' fast paths."""


def steady_parts(network: Any, recipe: Recipe, training: bool) -> list[tuple[nn.Module, str]]:
    """Each with the method to compile. Any other part would be compiled again for every new shape."""
    if isinstance(network, SemanticNetwork):
        steady = recipe.resize == "stretch" and (recipe.augment == "crop" or not training)
        return [(network, "loss" if training else "forward")] if steady else []
    return [(network.get_submodule(name), "forward") for name in network.steady]


@contextmanager
def compiled(
    parts: list[tuple[nn.Module, str]],
    trial: Callable[[], Any],
    monitor: Monitor,
    freezing: bool = False,
    graphs: bool = False,
) -> Iterator[bool]:
    """Inside, the parts are compiled, unless there are none or `trial`, which calls them, fails. Yields which it is.

    `freezing` takes the weights as constants, and `graphs` replays CUDA graphs.
    """

    def undo() -> None:
        for module, method in parts:
            vars(module).pop(method, None)
        torch.compiler.reset()

    if not parts:
        yield False
        return
    from torch._inductor import config

    options: dict[str, Any] = {"triton.cudagraphs": graphs}
    for module, method in parts:
        setattr(module, method, torch.compile(getattr(module, method), dynamic=False, options=options))
    try:
        with config.patch(freezing=freezing):  # As an option it would come after tracing has made the weights inputs.
            monitor.say("compiling")
            try:
                trial()
                worked = True
            except torch._dynamo.exc.TorchDynamoException as error:  # Such as for want of a C++ compiler.
                monitor.say(f"compiling failed, so it goes on without: {str(error).strip().splitlines()[0]}")
                worked = False
                undo()
            yield worked
    finally:
        undo()
