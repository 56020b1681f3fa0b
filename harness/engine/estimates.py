"""How long the training that remains will take, and how much it will store, judged by earlier runs."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from harness.engine.store import Run
from harness.errors import InputError
from harness.files import read_record
from harness.settings import Settings

_INPUT = ("size", "train_size", "resize", "scale", "precision")


@dataclass(frozen=True)
class Estimate:
    seconds: float
    bytes: int
    hardware: str
    """That the speed was measured on."""


def _pace(run: Run) -> dict[str, Any] | None:
    """Its steps and seconds so far, if it has any."""
    record = read_record(run.history) or read_record(run.progress)
    return record if record and record.get("step") and record.get("seconds") else None


@dataclass
class Estimator:
    out: Path

    @cached_property
    def _measured(self) -> list[tuple[Run, dict[str, Any], dict[str, Any]]]:
        """The newest first."""
        found = []
        for path in sorted(self.out.glob("*/run.json"), key=lambda path: -path.stat().st_mtime):
            with suppress(InputError):
                if (facts := read_record(path)) and (pace := _pace(run := Run(path.parent))):
                    found.append((run, facts, pace))
        return found

    def estimate(self, settings: Settings, images: int, own: Run | None, hardware: str) -> Estimate | None:
        """From a run of the same network and input size: the job's own, or else one on this hardware, if any."""
        plain = settings.plain()
        same = [key for key in (*type(settings.options).model_fields, *_INPUT) if key in plain]
        alike = [
            (run, facts, pace)
            for run, facts, pace in self._measured
            if facts["identity"]["method"] == settings.method.name
            and all(facts["settings"].get(key) == plain[key] for key in same)
        ]
        if not alike or settings.method.adapter or settings.run.weights or not (images or settings.recipe.steps):
            return None
        run, facts, pace = min(alike, key=lambda each: (each[0] != own, each[1]["hardware"] != hardware))
        steps = settings.recipe.total_steps(images) - (pace["step"] if run == own else 0)
        seconds = steps * settings.recipe.batch * pace["seconds"] / (pace["step"] * facts["settings"]["batch"])
        stored = sum(path.stat().st_size for path in run.folder.rglob("*") if path.is_file())
        return Estimate(seconds, stored, facts["hardware"])
