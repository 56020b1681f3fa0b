"""From a suite and the command line's choices to table cells and the distinct jobs behind them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Literal

from harness.data.catalog import GENERATED, OFFICIAL
from harness.errors import InputError, unknown
from harness.files import digest
from harness.recipe import Recipe
from harness.registry import find_method
from harness.settings import Change, Layer, Preset, Settings, check_keys, keys_of, layer, preset_layers, resolve
from harness.suite.document import parse
from harness.suite.load import Suite, Table
from harness.suite.schema import Column
from harness.weights import read_info

_NO_DEPARTURE = ("seed", "test_batch", "track_test", "pretrained", "weights_classes", "enhancer_weights", "holdout")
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
        return digest([self.settings.method.name, self.settings.plain(), self.dataset, self.cost_only])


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
        is_path = key.endswith(("weights", "pairs")) and value != "null"
        parsed = Path(value) if is_path else parse(value, f"--set {key}").data
        changes[key] = Change(parsed, f"--set {text}")
    return changes


def _select(suite: Suite, only: Sequence[str]) -> list[tuple[Table, int, Column]]:
    """Names of one kind add up, and different kinds narrow each other."""
    spots = [
        (table, row, column) for table in suite.tables for row in range(len(table.labels)) for column in table.columns
    ]
    names = [
        {
            "dataset": column.dataset,
            "method": table.spec.rows[row].method,
            "row": table.labels[row],
            "column": column.label,
        }
        for table, row, column in spots
    ]
    known = [(kind, each[kind]) for kind in names[0] for each in names]
    wanted: dict[str, set[str]] = {}
    for name in only:
        matches = [each for each in known if each[1] == name]
        matches = matches or [each for each in known if each[1].casefold() == name.casefold()]
        if not matches:
            raise InputError(f"--only {name}: {unknown('method, row or dataset', name, (each[1] for each in known))}")
        wanted.setdefault(matches[0][0], set()).add(matches[0][1])
    chosen = [spot for spot, its in zip(spots, names, strict=True) if all(its[kind] in wanted[kind] for kind in wanted)]
    if not chosen:
        asked = " and ".join(f"the {kind} {' or '.join(sorted(values))}" for kind, values in wanted.items())
        raise InputError(f"--only: nothing in the suite has {asked}. Names of one kind add up; different kinds narrow.")
    return chosen


def _is_compared(table: Table, row: int, key: str) -> bool:
    """Whether a row's setting is what the row is about, so that no preset may undo it.

    Those are the options of its network, and what tells its training from that of another row of the same method.
    """
    own = table.spec.rows[row]
    peers = (each for each in table.spec.rows if each.method == own.method)
    differs = key in Recipe.model_fields and any(each.set.get(key) != own.set[key] for each in peers)
    return differs or key in type(find_method(own.method).options).model_fields


def _cell(table: Table, row: int, column: Column, request: Request) -> Cell:
    spec, method = table.spec, find_method(table.spec.rows[row].method)
    for preset, values in spec.presets.items():
        check_keys(method, table.changes(values, "presets", preset))
    own = table.changes(spec.rows[row].set, "rows", row, "set")
    layers = [
        layer({"track_test": spec.chosen_on_test and request.preset == "paper"}, table.document.name),
        layer(method.datasets.get(column.dataset, {}), f"{method.name}'s recipe for {column.dataset}"),
        table.changes(spec.set, "set"),
        table.changes(column.set, "columns", table.columns.index(column), "set"),
        own,
        *preset_layers(method, request.preset),
        table.changes(spec.presets.get(request.preset, {}), "presets", request.preset),
        {key: change for key, change in own.items() if _is_compared(table, row, key)},
    ]
    place = table.document.place("rows", row)
    asked = {key: change for key, change in request.changes.items() if key in keys_of(method)}
    settings = resolve(method, [*layers, asked], place)
    before, after = resolve(method, layers, place).plain(), settings.plain()
    changed = [key for key in asked if key not in _NO_DEPARTURE and before[key] != after[key]]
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
    return Cell(table, row, column, jobs, departures, other_network)


def make_plan(suite: Suite, request: Request) -> list[Cell]:
    datasets = {column.dataset for table in suite.tables for column in table.columns}
    for name in request.data.keys() - datasets - OFFICIAL.keys() - {GENERATED}:
        raise InputError(f"--data {name}: in this suite, {unknown('dataset', name, datasets)}")
    chosen = _select(suite, request.only)
    valid = set().union(*(keys_of(find_method(table.spec.rows[row].method)) for table, row, _ in chosen))
    for key in request.changes.keys() - valid:
        raise InputError(f"{request.changes[key].place}: {unknown('setting', key, valid)}")
    cells = [_cell(table, row, column, request) for table, row, column in chosen]
    firsts: dict[tuple[int, str], Cell] = {}
    for cell in cells:
        first = firsts.setdefault((id(cell.table), cell.column.label), cell)
        if first.jobs[0].settings.run.classes != cell.jobs[0].settings.run.classes:
            raise InputError(
                f"{cell.table.document.place('rows', cell.row)}: '{first.label}' and '{cell.label}' have other "
                "`classes`, so their scores cannot share a column. Run them apart, or set `classes` by column."
            )
    return cells


def distinct_jobs(cells: Sequence[Cell]) -> dict[str, tuple[Job, str]]:
    """By id, each with the title of the first cell that needs it."""
    jobs: dict[str, tuple[Job, str]] = {}
    for cell in cells:
        for job in cell.jobs:
            jobs.setdefault(
                job.id, (job, cell.title + (f", seed {job.settings.run.seed}" if len(cell.jobs) > 1 else ""))
            )
    return jobs
