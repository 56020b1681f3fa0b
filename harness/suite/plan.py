"""From a suite and the command line's choices to table cells and the distinct jobs behind them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Literal

from harness.data.catalog import GENERATED, OFFICIAL
from harness.describe.subjects import Subject
from harness.errors import InputError, unknown
from harness.filemethod.model import sources_of
from harness.files import digest
from harness.settings import Change, Layer, Preset, Settings, keys_of, resolve
from harness.suite.choice import Limits
from harness.suite.document import parse
from harness.suite.layers import row_layers
from harness.suite.load import Suite
from harness.suite.schema import Column
from harness.suite.select import select
from harness.suite.table import Table
from harness.suite.yours import Sizes, on_your_data
from harness.weights import read_info

_NO_DEPARTURE = (
    "seed",
    "test_batch",
    "compile",
    "track_test",
    "pretrained",
    "weights_classes",
    "enhancer_weights",
    "holdout",
    "hide_test",
)
"""Settings that leave the paper's protocol as it is, or whose effect on it is named in other words."""


@dataclass(frozen=True)
class Request:
    """The flags that `run` and `ablate` share."""

    preset: Preset = "paper"
    only: Sequence[str] = ()
    data: dict[str, Path] = field(default_factory=dict)
    changes: Layer = field(default_factory=dict)
    seeds: int = 1
    device: str | None = None
    """None: a GPU if there is one, and otherwise the CPU for short work."""
    out: Path = Path("runs")
    dry_run: bool = False
    cost_only: bool = False
    on: Literal["local", "slurm"] = "local"
    site: Path | None = None
    """The cluster's site file."""
    devices_per_job: int = 1
    checkpoint_seconds: float = 120.0
    tensorboard: bool = False
    max_gflops: float | None = None
    min_fps: float | None = None
    """The limits within which the best row on validation is named."""


@dataclass(frozen=True)
class Job:
    settings: Settings
    dataset: str
    cost_only: bool = False

    @cached_property
    def id(self) -> str:
        """Equal for jobs that ask for the same work. The name of a run also covers data, weights and code."""
        method, sources = self.settings.method, sources_of(self.settings.options)
        code = [sources.from_entry()] if sources else []
        return digest([method.name, self.settings.plain(), self.dataset, self.cost_only, *code])


@dataclass(frozen=True)
class Cell:
    """One row of a table under one dataset column."""

    table: Table
    row: int
    column: Column
    jobs: list[Job]
    """One a seed."""
    departures: list[str]
    """How the request moves its settings away from the suite's."""
    other_network: bool
    """Whether `--set` changed the network or its input size."""
    limits: Limits | None = None
    """Where the best row of its column is to be named."""

    @property
    def label(self) -> str:
        return self.table.labels[self.row]

    @property
    def title(self) -> str:
        return f"{self.label} on {self.column.label}"


def split_pair(text: str, flag: str, form: str) -> tuple[str, str]:
    key, equals, value = (part.strip() for part in text.partition("="))
    if not (key and equals and value):
        raise InputError(f"{flag} {text}: write it as {flag} {form}.")
    return key, value


def parse_changes(texts: Sequence[str]) -> Layer:
    """Of `--set KEY=VALUE`, with values read as in a suite."""
    changes = {}
    for text in texts:
        key, value = split_pair(text, "--set", "KEY=VALUE")
        is_path = (key == "init" or key.endswith(("weights", "pairs"))) and value != "null"
        parsed = Path(value) if is_path else parse(value, f"--set {key}").data
        changes[key] = Change(parsed, f"--set {text}")
    return changes


def _cell(table: Table, row: int, column: Column, request: Request, scale: float) -> Cell:
    spec, method, place = table.spec, table.entries[row].method, table.entries[row].place()
    layers = row_layers(table, row, column, request.preset, scale)
    asked = {key: change for key, change in request.changes.items() if key in keys_of(method)}
    settings = resolve(method, [*layers, asked], place)
    before, after = resolve(method, layers, place).plain(), settings.plain()
    changed = [key for key in asked if key not in _NO_DEPARTURE and before.get(key) != after.get(key)]
    departures = [f"the {request.preset} preset"] * (request.preset != "paper") + [asked[key].place for key in changed]
    if settings.run.pretrained is False and settings.options.pretrained_files() and not settings.run.weights:
        departures.append("no pretrained weights")
    run = settings.run
    if run.enhancer and run.enhancer_weights and run.enhancer_weights.is_file() and read_info(run.enhancer_weights):
        departures.append("an enhancer trained here")
    if spec.chosen_on_test and request.preset == "paper" and not (run.weights or settings.tracks_test):
        departures.append("no checkpoint chosen on the test set")
    departures += filter(None, [spec.rows[row].differences.get(column.label)])
    other_network = any(key in ("size", "classes", *type(method.options).model_fields) for key in changed)
    cost_only = request.cost_only or spec.cost_only
    seeds = range(settings.run.seed, settings.run.seed + (1 if cost_only else request.seeds))
    jobs = [Job(settings.with_seed(seed), column.dataset, cost_only) for seed in seeds]
    limits = Limits(request.max_gflops, request.min_fps)
    chooses = not cost_only and (spec.choose or limits != Limits())
    return Cell(table, row, column, jobs, departures, other_network, limits if chooses else None)


def make_plan(suite: Suite, request: Request, sizes: Sizes | None = None) -> list[Cell]:
    """It is empty where only datasets to describe are chosen."""
    sizes = sizes or Sizes(request.data)
    suite = on_your_data(suite, request.only, sizes, request.preset == "smoke")
    datasets = {column.dataset for table in suite.tables for column in table.columns}
    datasets |= {each.entry.dataset for each in suite.subjects if each.entry.dataset}
    for name in request.data.keys() - datasets - OFFICIAL.keys() - {GENERATED}:
        raise InputError(f"--data {name}: in this suite, {unknown('dataset', name, datasets)}")
    chosen = select(suite, request.only)[0]
    valid = set().union(*(keys_of(table.entries[row].method) for table, row, _ in chosen))
    for key in request.changes.keys() - valid:
        cause = unknown("setting", key, valid) if chosen else "this suite trains nothing, so --set does not apply."
        raise InputError(f"{request.changes[key].place}: {cause}")
    cells = [_cell(table, row, column, request, sizes.epoch_scale(table, column)) for table, row, column in chosen]
    firsts: dict[tuple[int, str], Cell] = {}
    for cell in cells:
        first = firsts.setdefault((id(cell.table), cell.column.label), cell)
        if first.jobs[0].settings.run.classes != cell.jobs[0].settings.run.classes:
            raise InputError(
                f"{cell.table.entries[cell.row].place()}: '{first.label}' and '{cell.label}' have other "
                "`classes`, so their scores cannot share a column. Run them apart, or set `classes` by column."
            )
        if first.jobs[0].settings.run.scored_images != cell.jobs[0].settings.run.scored_images:
            raise InputError(
                f"{cell.table.entries[cell.row].place()}: '{first.label}' and '{cell.label}' would be scored on other "
                "images, so they cannot share a column. With `hide_test`, give every row the same `hide_test`, "
                "`holdout` and `drop_test_copies`."
            )
    return cells


def chosen_subjects(suite: Suite, only: Sequence[str]) -> list[Subject]:
    return select(suite, only)[1] if suite.subjects else []


def distinct_jobs(cells: Sequence[Cell]) -> dict[str, tuple[Job, str]]:
    """By id, each with the title of the first cell that needs it."""
    jobs: dict[str, tuple[Job, str]] = {}
    for cell in cells:
        for job in cell.jobs:
            jobs.setdefault(
                job.id, (job, cell.title + (f", seed {job.settings.run.seed}" if len(cell.jobs) > 1 else ""))
            )
    return jobs
