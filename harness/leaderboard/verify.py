"""Checking entries, and rescoring them from their predictions where the truth is at hand."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any, Literal

from harness.data.find import open_dataset
from harness.data.model import Dataset
from harness.errors import BlockedError, InputError, some
from harness.leaderboard.entry import Data
from harness.leaderboard.folder import StoredEntry, open_entry
from harness.leaderboard.submit import has_official_test_split, rescore
from harness.method import Task
from harness.scoring.score import truth_digest
from harness.stats.estimate import Estimate

TOLERANCE = 1e-6


@dataclass
class Finding:
    entry: str
    status: Literal["verified", "unverified", "faulty"]
    causes: list[str] = field(default_factory=list)


def _differences(stored: StoredEntry, now: dict[str, Any]) -> Iterator[str]:
    def shown(value: float | None) -> str:
        return "undefined" if value is None else f"{value:.6f}".rstrip("0").removesuffix(".")

    for part in ("metrics", "per_class", "protocols"):
        for name, stated in getattr(stored.entry.scores, part).items():
            value = now[part].get(name)
            if (stated is None) != (value is None) or abs((stated or 0) - (value or 0)) > TOLERANCE:
                yield f"{name} is stated as {shown(stated)} and they give {shown(value)}"


class Verifier:
    """Reads each dataset once."""

    def __init__(self, folders: Mapping[str, Path]) -> None:
        self.folders = folders
        self._open = cache(self._open_now)

    def _open_now(self, name: str, task: Task, classes: str) -> tuple[Dataset, str] | str:
        """With the digest of its test labels, or else why it is not at hand."""
        try:
            dataset = open_dataset(name, task=task, classes=classes, data=self.folders)
            return dataset, truth_digest(dataset)
        except (BlockedError, InputError) as error:
            return str(error)

    def _truth(self, data: Data) -> Dataset | str:
        """The labels decide, so any folder that `--data` gave may hold them."""
        for name in dict.fromkeys([data.name, *self.folders]):
            found = self._open(name, data.task, data.classes)
            if not isinstance(found, str) and found[1] == data.truth:
                return found[0]
        own = self._open(data.name, data.task, data.classes)
        return own if isinstance(own, str) else f"the data at hand as {data.name} has other test labels than it names."

    def verify(self, folder: Path) -> Finding:
        try:
            stored = open_entry(folder)
        except InputError as error:
            return Finding(str(folder), "faulty", [str(error).removeprefix(f"{folder}/")])
        faults, truth = [*stored.faults, *stored.entry.training.budget_faults()], self._truth(stored.entry.data)
        if isinstance(truth, str):
            return Finding(str(folder), "faulty", faults) if faults else Finding(str(folder), "unverified", [truth])
        try:
            faults += _rescoring_faults(stored, truth)
        except InputError as error:
            faults.append(f"its predictions cannot be scored: {error}")
        return Finding(str(folder), "faulty" if faults else "verified", faults)


def _rescoring_faults(stored: StoredEntry, truth: Dataset) -> Iterator[str]:
    data, now = stored.entry.data, rescore(stored.predictions, truth)
    if differences := list(_differences(stored, now)):
        yield f"a score was edited or the predictions were altered: {some(differences, 2)}"
    elif not stored.estimate.agrees(Estimate.read(now["estimate"], stored.id)):
        yield "its resamples were edited or the predictions were altered: they give another interval"
    official = data.official and not has_official_test_split(replace(truth, name=data.name))
    if official or data.images != len(truth.splits["test"]) or (truth.generated and not data.generated):
        yield "it describes its data wrongly: as real, as official, or with another number of images"
