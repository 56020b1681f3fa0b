"""A run's curves for TensorBoard."""

import shutil
from collections import defaultdict
from contextlib import closing
from pathlib import Path
from typing import Any

from accelerate import PartialState
from accelerate.tracking import TensorBoardTracker

from harness.compute.history import Curves


class Tracker:
    """It starts afresh and writes all that it has not written, so that a resumed run shows no step twice."""

    def __init__(self, folder: Path, headline: str) -> None:
        shutil.rmtree(folder, ignore_errors=True)
        PartialState(cpu=True)  # Trackers need one. That of a team stays as it is.
        self._tracker = TensorBoardTracker(folder.name, folder.parent)
        self._tracker.start()
        self._headline = headline
        self._written: dict[str, int] = defaultdict(int)

    def write(self, losses: Curves, scores: Curves) -> None:
        curves = {f"loss/{name}": curve for name, curve in losses.items()}
        curves |= {f"{self._headline}/{split}": curve for split, curve in scores.items()}
        for name, curve in curves.items():
            for step, value in curve[self._written[name] :]:
                self._tracker.log({name: value}, step)
            self._written[name] = len(curve)

    def close(self) -> None:
        self._tracker.finish()


def write_curves(folder: Path, headline: str, history: dict[str, Any]) -> None:
    """Of a finished run."""
    with closing(Tracker(folder, headline)) as tracker:
        tracker.write(history["losses"], history["scores"])
