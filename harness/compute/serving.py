"""Prediction with the precision and the compilation that the settings ask for."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from harness.compute.backend import autocast, place
from harness.compute.batches import normalise, stack_images
from harness.compute.compiled import compiled, steady_parts
from harness.data.augment import padded_size
from harness.data.scenes import draw_scene
from harness.nn import Images, SemanticNetwork
from harness.progress import Monitor
from harness.recipe import Recipe

if TYPE_CHECKING:
    from harness.settings import Settings


def example(network: Any, recipe: Recipe, device: torch.device) -> tuple[Any, ...]:
    """The arguments of `predict` for one generated image of the recipe's size."""
    batch = stack_images([draw_scene(np.random.default_rng(0), recipe.size).image], padded_size([recipe.size], recipe))
    pixels = normalise(batch, recipe, device)
    if isinstance(network, SemanticNetwork):
        return pixels, recipe.size[::-1]
    return (Images(pixels, batch["sizes"], batch["sizes"]),)


@contextmanager
def serving(network: Any, settings: Settings, device: torch.device, precision: str, monitor: Monitor) -> Iterator[bool]:
    """The weights must not change inside. Yields whether the network is compiled."""
    place(network, device).eval()
    parts = steady_parts(network, settings.recipe, training=False) if settings.run.compile is True else []

    def trial() -> None:
        network.predict(*example(network, settings.recipe, device))

    with (
        torch.no_grad(),
        autocast(device, precision),
        compiled(parts, trial, monitor, freezing=True, graphs=device.type == "cuda") as is_compiled,
    ):
        yield is_compiled
