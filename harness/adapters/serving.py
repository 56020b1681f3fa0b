"""A stored run as a function of new images."""

import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from harness.adapters.description import describe, known_options
from harness.adapters.environment import FOLDER, VARIABLE
from harness.adapters.options import ConfigOptions
from harness.adapters.process import options_of, start
from harness.adapters.splits import write_image
from harness.adapters.starts import hand_over
from harness.errors import HarnessError, InputError
from harness.hardware import Device
from harness.runs import StoredRun
from harness.settings import Settings


def _trusted(run: StoredRun) -> Settings:
    """A config is code, so the run's own paths are never followed.

    The same config and fork are sought among those that this user has run, and then among the installed configs.
    """
    if FOLDER.exists() and not os.environ.get(VARIABLE) and Path.cwd().is_relative_to(run.folder.resolve()):
        raise InputError(
            f"{FOLDER.absolute()} is part of the run, so its interpreter is not started. "
            f"Work from another folder, or name an environment with {VARIABLE}=FOLDER."
        )
    code, name = run.facts["identity"]["code"], options_of(run.settings).config
    wanted = {key: code.get(key) for key in ("config", "fork")}

    def fits(settings: Settings) -> bool:
        return describe(settings).model() == wanted

    for options in known_options(wanted["config"]):
        with suppress(HarnessError):
            if fits(settings := replace(run.settings, options=options)):
                return settings
    with suppress(InputError):
        if not name.endswith(".py") and fits(installed := replace(run.settings, options=ConfigOptions(config=name))):
            return installed
    raise InputError(
        f"{run.folder} was made with a config ({Path(name).name}), overrides or a fork that this machine does not "
        "know, or that has changed since. They are code: if you trust them, give them to `harness run` with "
        "--dry-run once, and then run this command again."
    )


@contextmanager
def serve(run: StoredRun, device: Device) -> Iterator[Callable[[np.ndarray], dict[str, np.ndarray]]]:
    settings = _trusted(run)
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
