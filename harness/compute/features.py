"""Heat maps of the features that a network offers, taken while it predicts, at no further pass."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from torch import Tensor, nn

from harness.compute.team import Team
from harness.data.augment import input_size, padded_size
from harness.data.images import image_size
from harness.data.model import Sample
from harness.engine.previews import heat_map, store_features
from harness.recipe import Recipe


def contrast(features: Tensor) -> np.ndarray:
    """(C, h, w) to (h, w): how far each place lies from the mean of all. A normalised map has a flat mean and norm."""
    exact = features.float()
    return (exact - exact.mean((1, 2), keepdim=True)).norm(dim=0).cpu().numpy()


@contextmanager
def recorded_features(
    network: Any, recipe: Recipe, samples: Sequence[Sample], folder: Path, team: Team | None = None
) -> Iterator[None]:
    """Around one pass over the member's share of `samples`. A module that did not run once an image is left out."""
    team = team or Team()
    share = samples[len(samples) * team.rank // team.size :]
    modules: dict[str, nn.Module] = getattr(network, "feature_maps", dict)()
    maps: dict[str, list[bytes]] = {name: [] for name in modules}

    def record(taken: list[bytes], _module: nn.Module, _inputs: Any, output: Any) -> None:
        for features in output if isinstance(output, Tensor) else output[0]:
            size = input_size(image_size(share[len(taken) % len(share)].image), recipe)
            shares = np.array(size[::-1]) / padded_size([size], recipe)[::-1]
            height, width = np.ceil(shares * features.shape[-2:]).astype(int)
            taken.append(heat_map(contrast(features[:, :height, :width])))

    with ExitStack() as hooks:
        for name, module in modules.items():
            hooks.enter_context(module.register_forward_hook(partial(record, maps[name])))
        yield
    joined = {name: [each for part in team.gather(taken) for each in part] for name, taken in maps.items()}
    if team.leads and (whole := {name: taken for name, taken in joined.items() if len(taken) == len(samples)}):
        store_features(folder, whole)
