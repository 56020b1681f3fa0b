"""What lies behind a table's headline numbers: components, classes, protocols and rows that did not finish."""

from collections.abc import Callable
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from reports.comparison import cells_of, headline, name_cells, results_of, row_name
from reports.model import Column, Result, Table, Values
from reports.numbers import known

PRINTED_DIGIT = 100_000
"""Papers print a component's parameters to 0.1 M."""


@dataclass(frozen=True)
class Component:
    name: str
    published: int | None
    measured: int | None

    @property
    def agreement(self) -> str:
        """`rounded` or `truncated` if that makes the published figure of the measured count, otherwise empty."""
        if self.published is None or self.measured is None:
            return ""
        printed = round(self.published / PRINTED_DIGIT)
        if (self.measured + PRINTED_DIGIT // 2) // PRINTED_DIGIT == printed:
            return "rounded"
        return "truncated" if self.measured // PRINTED_DIGIT == printed else ""


@dataclass(frozen=True)
class Matrix:
    """Measured scores of one dataset column, by row and by class or protocol."""

    column: Column
    metric: str
    headings: list[str]
    rows: list[tuple[str, Values]]


@dataclass(frozen=True)
class Slices:
    """Measured scores of one dataset column, by row and by part of the test set."""

    column: Column
    metric: str
    facets: dict[str, dict[str, Any]]
    """What the test set is cut by, each with its `about` and `groups`, as the first row has them."""
    rows: list[tuple[str, list[dict[str, Any]]]]
    """Each with the groups of all facets."""

    @staticmethod
    def lean(group: dict[str, Any], groups: list[dict[str, Any]]) -> float:
        """From -1 to 1: how far a group's score lies below or above the mean of its row's, as a share of 15 points."""
        scores = [each["score"] for each in groups if known(each.get("score"))]
        return max(-1, min(1, (group["score"] - fmean(scores)) / 15)) if known(group.get("score")) else 0


@dataclass(frozen=True)
class Problem:
    status: str
    scope: str
    message: str


def components(result: Result) -> list[Component]:
    names = {**result.published_components, **result.components}
    return [Component(name, result.published_components.get(name), result.components.get(name)) for name in names]


def component_tables(table: Table) -> list[tuple[str, list[Component]]]:
    """By cell. Counts with nothing published stay in the row's details, unless they are all that the table shows."""
    return [
        (name_cells(table, {(index, column.label)}), components(result))
        for index, _, column, result in cells_of(table)
        if result.published_components or (result.components and not table.metrics)
    ]


def per_class(table: Table) -> list[Matrix]:
    return [each for each in _matrices(table, lambda result: result.per_class) if each.headings != ["foreground"]]


def protocols(table: Table) -> list[Matrix]:
    return _matrices(table, lambda result: result.protocols)


def conditions(table: Table) -> list[Slices]:
    return _slices(table, lambda result: result.analysis.get("conditions"))


def sizes(table: Table) -> list[Slices]:
    return _slices(table, lambda result: {"size": each} if (each := result.analysis.get("sizes")) else None)


def _slices(table: Table, facets_of: Callable[[Result], dict[str, Any] | None]) -> list[Slices]:
    found = []
    for column in table.columns:
        cut = [(row_name(table, row), each) for row, result in results_of(table, column) if (each := facets_of(result))]
        if cut:
            first = cut[0][1]
            places = [(name, group["label"]) for name, facet in first.items() for group in facet["groups"]]
            rows = []
            for label, facets in cut:
                groups = {(name, group["label"]): group for name, facet in facets.items() for group in facet["groups"]}
                rows.append((label, [groups.get(place, {}) for place in places]))
            found.append(Slices(column, next(iter(first.values())).get("metric", headline(table, column)), first, rows))
    return found


def problems(table: Table) -> list[Problem]:
    """Cells that failed, are blocked, are stale or have a message. Those with the same one are listed together."""
    cells: dict[tuple[str, str], set[tuple[int, str]]] = {}
    for index, _, column, result in cells_of(table):
        if result.status in ("failed", "blocked") or result.message:
            status = {"planned": "not run", "done": "note", "cached": "note"}.get(result.status, result.status)
            cells.setdefault((status, result.message), set()).add((index, column.label))
        if result.stale:
            message = f"{_stale_in_words(result.stale)}. Running it today may give another result."
            cells.setdefault(("older code", message), set()).add((index, column.label))
    return [Problem(status, name_cells(table, places), message) for (status, message), places in cells.items()]


def _stale_in_words(stale: list[str]) -> str:
    """Such as `Trained, scored by older code`."""
    ending = " by older code"
    stages = ", ".join(each.removesuffix(ending) for each in stale if each.endswith(ending))
    return "; ".join(
        [stages + ending] * bool(stages) + [each for each in stale if not each.endswith(ending)]
    ).capitalize()


def _matrices(table: Table, values_of: Callable[[Result], Values]) -> list[Matrix]:
    matrices = []
    for column in table.columns:
        scored = [(row, result) for row, result in results_of(table, column) if values_of(result)]
        if scored:
            headings = list(dict.fromkeys(name for _, result in scored for name in values_of(result)))
            rows = [(row_name(table, row), values_of(result)) for row, result in scored]
            matrices.append(Matrix(column, headline(table, column), headings, rows))
    return matrices
