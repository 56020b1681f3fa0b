"""Getting all that a plan needs into the data folder, ahead of a run without a network."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from harness.data.fetch import fetch_dataset
from harness.engine.datasets import Datasets
from harness.engine.enhancement import find_enhancement
from harness.engine.pretrained import keep_pretrained
from harness.errors import BlockedError
from harness.settings import Settings
from harness.suite.plan import Cell, Request


@dataclass
class Fetched:
    """Each with the rows that need it."""

    present: dict[Path, list[str]] = field(default_factory=dict)
    missing: dict[str, list[str]] = field(default_factory=dict)
    """By what a person must do."""

    def add(self, rows: Iterable[str], get: Callable[[], Iterable[Path]]) -> None:
        try:
            users = [self.present.setdefault(path, []) for path in get()]
        except BlockedError as error:
            users = [self.missing.setdefault(str(error), [])]
        for each in users:
            each[:] = dict.fromkeys([*each, *rows])


def fetch(cells: Sequence[Cell], described: Iterable[str], request: Request) -> Fetched:
    """`described` are datasets that no row trains on."""
    fetched, datasets = Fetched(), Datasets(request)
    jobs = [(cell.label, cell.jobs[0]) for cell in cells if not cell.jobs[0].cost_only]

    def dataset(name: str) -> list[Path]:
        return [] if datasets.is_generated(name) else [fetch_dataset(name, request.data)]

    def enhancer(settings: Settings) -> list[Path]:
        found = find_enhancement(settings.run, datasets)
        return [found.source] if found and isinstance(found.source, Path) else []

    for name in dict.fromkeys([*(job.dataset for _, job in jobs), *described]):
        fetched.add([label for label, job in jobs if job.dataset == name], partial(dataset, name))
    alike: dict[str, list[tuple[str, Settings]]] = {}  # So that a host out of reach is tried once.
    for label, job in jobs:
        options, run = job.settings.options, job.settings.run
        sources = options if job.settings.method.adapter else options.pretrained_files()
        alike.setdefault(repr([sources, run.pretrained, run.weights, run.init]), []).append((label, job.settings))
        fetched.add([label], partial(enhancer, job.settings))
    for group in alike.values():
        fetched.add([label for label, _ in group], partial(keep_pretrained, group[0][1]))
    return fetched
