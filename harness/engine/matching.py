"""Whether a stored run is what a job asks for, judged by content where that is at hand and otherwise by name."""

import os
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from harness.adapters.options import PLACES
from harness.data.catalog import GENERATED, official_labels
from harness.data.model import Coding, Dataset, Protocol, Sample, Split
from harness.engine.datasets import Datasets
from harness.engine.enhancement import find_enhancement
from harness.engine.pretrained import pretrained_files
from harness.engine.store import training_identity
from harness.errors import HarnessError
from harness.runs import StoredRun
from harness.settings import PATH_KEYS, RunOptions, Settings
from harness.suite.plan import Job, Request

_ENHANCER_KEYS = ("enhancer_weights", "enhancer_pairs")


@dataclass(frozen=True)
class RecordedData(Dataset):
    """What a run says of data that is not at hand. Its splits have their length, and no files."""

    fingerprints: dict[str, str] = field(default_factory=dict)

    def fingerprint(self, split: str) -> str:
        return self.fingerprints.get(split, "")


@dataclass(frozen=True)
class Match:
    differences: list[str]
    """With any, the run is not the job's."""
    stale: list[str]


def recorded_data(run: StoredRun, job: Job, result: dict[str, Any] | None = None) -> RecordedData:
    """A result may be on another test split than the run began with."""
    record, classes = (result or run.facts)["data"], tuple(run.classes)
    labels = official_labels(job.dataset, job.settings.run.classes)
    official = not record["generated"] and classes == labels.classes
    protocols = labels.protocols if official else (Protocol("native size"),)
    return RecordedData(
        job.dataset,
        job.settings.method.task,
        classes,
        {name: Split((Sample("", Path()),) * count) for name, count in record["images"].items()},
        labels.coding if official else Coding(),
        protocols,
        generated=record["generated"],
        departures=tuple(record["departures"]),
        fingerprints={**run.facts["identity"]["data"], "test": record["test_fingerprint"]},
    )


@dataclass
class Matcher:
    job: Job
    datasets: Datasets
    _wanted: dict[bool, dict[str, Any]] = field(default_factory=dict)
    """The job's identity but for its files, by whether the data has a validation split."""

    def match(self, run: StoredRun, data: Dataset) -> Match:
        """A setting that the run's release did not have counts as its default."""
        settings, stored = self.job.settings, run.facts["identity"]
        method, asked = settings.method, settings.plain()
        if (validated := "val" in data.splits) not in self._wanted:
            self._wanted[validated] = training_identity(_without_files(settings), data, {}, None)
        defaults = Settings(method, method.recipe, method.options, RunOptions()).plain()
        wanted, named = self._wanted[validated], defaults | run.facts["settings"]
        had = {key: defaults.get(key) for key in wanted["settings"]} | stored["settings"]
        differences = [key for key, value in had.items() if wanted["settings"].get(key) != value]
        stale = [] if wanted["code"] == stored["code"] else ["trained by older code"]
        if method.adapter:
            differences, stale = _of_adapter(settings, named, wanted["settings"], stored["code"])
        if isinstance(data, RecordedData):
            differences += _other_data(data, self.job, named, self.datasets.request)
        elif not differences and wanted["data"] != stored["data"]:
            differences.append("data")
        renamed = [key for key in PATH_KEYS if named[key] != asked[key]]
        differences += [key for key in renamed if key in _ENHANCER_KEYS and settings.run.enhancer]
        if differences or (differences := _other_files(settings, data, stored["files"], renamed)):
            return Match(differences, [])
        with suppress(HarnessError):
            enhancement = find_enhancement(settings.run, self.datasets)
            if enhancement and enhancement.folder.name != stored["enhancer"]:
                stale.append("its enhancer's code or weights have changed")
        return Match([], stale)


def _of_adapter(
    settings: Settings, named: dict[str, Any], wanted: dict[str, Any], code: dict[str, str]
) -> tuple[list[str], list[str]]:
    """Differences and staleness. Such a run's identity needs its framework, so its settings count as they were given.

    Its config and fork count by their content where the framework is at hand, and otherwise by their paths.
    """
    asked, now = settings.plain(), {}
    compared = {*wanted, "hide_test"}  # An identity names that only where it is set.
    keys = [key for key in asked | named if (key in compared or key not in asked) and key != "openmmlab"]
    differences = [key for key in keys if asked.get(key) != named.get(key)]
    if settings.method.adapter and {*differences} <= {*PLACES}:
        with suppress(HarnessError, OSError):
            now = settings.method.adapter.profile_key(settings)
    changed = [key for key in now if now[key] != code.get(key)]
    moved = now and not {*changed} & {*PLACES}
    return [] if moved else differences, ["its config, fork or framework has changed"] if changed else []


def _without_files(settings: Settings) -> Settings:
    """Its identity can be taken though its files are gone."""
    empty = {"weights": settings.run.weights and Path(os.devnull), "init": None}
    return replace(settings, run=settings.run.model_copy(update=empty))


def _other_data(data: RecordedData, job: Job, named: dict[str, Any], request: Request) -> list[str]:
    run = job.settings.run
    stand_in = job.dataset == GENERATED or request.preset == "smoke"
    own_validation = "val" in data.splits and not any("held out" in each for each in data.departures)
    checks = {
        "data": job.dataset in request.data or data.generated == stand_in,
        "holdout": own_validation or named["holdout"] == run.holdout,
        "drop_test_copies": named["drop_test_copies"] == run.drop_test_copies,
    }
    return [name for name, same in checks.items() if not same]


def _other_files(settings: Settings, data: Dataset, stored: dict[str, str], renamed: list[str]) -> list[str]:
    """Published weights that the run had too are not read, since they may be gigabytes."""
    renamed, run = [key for key in renamed if key not in _ENHANCER_KEYS], settings.run
    if renamed or run.weights or run.init or not isinstance(run.pretrained, bool):
        with suppress(HarnessError, OSError):
            if (files := pretrained_files(settings, download=False)) is not None:
                if settings.method.adapter:  # Its `init` is among the files.
                    settings = replace(settings, run=run.model_copy(update={"init": None}))
                same = training_identity(settings, data, files, None)["files"] == stored
                return [] if same else renamed or ["weight files"]
    return renamed
