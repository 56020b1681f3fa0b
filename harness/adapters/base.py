"""What the engine asks of a method that another framework runs."""

from __future__ import annotations

from collections.abc import Callable, Collection
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:
    import numpy as np

    from harness.engine.stages import Stages
    from harness.hardware import Device
    from harness.runs import StoredRun
    from harness.settings import Settings


class Adapter(Protocol):
    """Its recipe is the framework's. Of `Settings.recipe`, only the keys in `Settings.given` mean anything."""

    recipe_keys: Collection[str]
    """Those that it can apply. Any other key of a recipe is refused."""

    def pretrained_files(self, settings: Settings, download: bool) -> dict[str, Path] | None:
        """In place of the engine's function of this name. It is blocked where the framework is missing."""

    def stages(self) -> type[Stages]:
        """The class that trains and predicts one job."""

    def preserve(self, settings: Settings, parent: Path) -> Settings:
        """The same job, reading the user's code from a copy that is made in `parent`."""

    def pixels(self, settings: Settings, images: int) -> float:
        """About how many it trains on, with a training split of this many images."""

    def profile_key(self, settings: Settings) -> Any:
        """All that decides a profile, besides the class count and the device, as plain data."""

    def profile(
        self, settings: Settings, classes: int, device: Device, seconds: float, precision: str
    ) -> dict[str, Any]:
        """With the keys of the engine's own profiles, and `versions`."""

    def serve(
        self, run: StoredRun, device: Device
    ) -> AbstractContextManager[Callable[[np.ndarray], dict[str, np.ndarray]]]:
        """A function from an (H, W, 3) uint8 RGB image to arrays of that size, with classes as in `run.classes`.

        Semantic: `logits` (C, H, W) float32. Instance: `scores` (N), `labels` (N), `masks` (N, H, W) bool, and `cap`,
        the most detections that it gives for an image.
        """
