"""A stored run as a function of new images."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from harness.adapters.description import describe, was_described
from harness.adapters.process import options_of, start
from harness.adapters.splits import write_image
from harness.adapters.starts import hand_over
from harness.errors import BlockedError, InputError
from harness.hardware import Device
from harness.runs import StoredRun
from harness.settings import Settings


def _trusted(run: StoredRun) -> Settings:
    """A config is code, so a run folder may name only an installed one, or one that this user has run."""
    settings, options = run.settings, options_of(run.settings)
    if options.openmmlab:
        try:
            if was_described(settings):
                return settings
        except BlockedError:
            pass
        settings = replace(settings, options=options.model_copy(update={"openmmlab": None}))
    own = options.config.endswith(".py") or options.fork or options.imports or options.overrides
    if own and not was_described(settings):
        raise InputError(
            f"{run.folder} has a config, fork or overrides of its own, which are code that has not been run here. "
            "If you trust them, run its suite here with --dry-run, and then this command again."
        )
    return settings


@contextmanager
def serve(run: StoredRun, device: Device) -> Iterator[Callable[[np.ndarray], dict[str, np.ndarray]]]:
    settings = _trusted(run)
    if describe(settings).config != run.facts["identity"]["code"]["config"]:
        raise InputError(
            f"the config {options_of(settings).config} has changed since {run.folder} was made. Restore it."
        )
    with tempfile.TemporaryDirectory() as folder, start(settings, device.spec) as worker:
        weights, image, result = (Path(folder, name) for name in ("weights.npz", "image.png", "result.npz"))
        outputs = hand_over(run.weights, weights)
        worker.call("load", file=weights, name=run.weights, classes=len(run.classes))
        labels = np.array([run.classes.index(name) for name in outputs])

        def predict(pixels: np.ndarray) -> dict[str, np.ndarray]:
            worker.call("predict", image=write_image(pixels, image), path=result)
            with np.load(result) as archive:
                found = dict(archive)
            if "logits" in found:
                return {"logits": found["logits"][labels.argsort()]}
            return {**found, "labels": labels[found["labels"]]}

        yield predict
