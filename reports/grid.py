"""A table in its paper's layout, as text: under each dataset column and metric, published beside measured."""

from dataclasses import dataclass

from reports.comparison import (
    Difference,
    cells_of,
    comparable,
    headline,
    main_metrics,
    rank_text,
    results_of,
    timed_on,
    withheld,
)
from reports.model import Column, Result, Row, Table
from reports.numbers import COUNTED, HEADINGS, bounds, change, known, number

NOT_RUN = Result("planned")


@dataclass(frozen=True)
class Cell:
    published: str
    measured: str
    spread: str
    difference: str
    """Measured minus published, where the two are comparable."""
    withheld: bool
    """Both numbers exist, and are not comparable."""
    published_change: str
    measured_change: str
    """Each is against the base row's number of the same kind."""
    marks: list[str]
    """The letters of the differences that whole columns do not share."""
    interval: str
    rank: str
    remarks: list[int]
    """The numbers of the notes on its published value, but for those that its whole stack shares."""


@dataclass(frozen=True)
class Stack:
    """One metric of one dataset column, with a cell for each row."""

    metric: str
    cells: list[Cell]
    remarks: list[int]
    ordered: bool
    """Whether its measured numbers may be sorted, which FPS from several devices may not."""

    @property
    def kinds(self) -> list[str]:
        """The printed columns that it needs."""
        published = any(cell.published for cell in self.cells)
        compared = any(cell.difference for cell in self.cells)
        ranked = any(cell.rank for cell in self.cells)
        return ["published"] * published + ["measured"] + ["difference"] * compared + ["rank"] * ranked

    @property
    def digits(self) -> int:
        """The length of its longest number, by which all are aligned."""
        return max((len(text) for cell in self.cells for text in (cell.published, cell.measured)), default=0)


@dataclass(frozen=True)
class Group:
    column: Column
    stacks: list[Stack]

    @property
    def width(self) -> int:
        return sum(len(stack.kinds) for stack in self.stacks)

    @property
    def caveat(self) -> str:
        """What the heading says if none of the column's scores is comparable."""
        if not any(cell.withheld for stack in self.stacks for cell in stack.cells):
            return ""
        compared = {stack.metric for stack in self.stacks if "difference" in stack.kinds}
        if not compared:
            return "not comparable"
        return "scores not comparable" if compared <= set(COUNTED) else ""


@dataclass(frozen=True)
class Grid:
    groups: list[Group]

    @property
    def metrics(self) -> set[str]:
        return {stack.metric for group in self.groups for stack in group.stacks}

    @property
    def kinds(self) -> set[str]:
        return {kind for group in self.groups for stack in group.stacks for kind in stack.kinds}

    def has(self, part: str) -> bool:
        """Whether any cell fills this field of `Cell`."""
        return any(getattr(cell, part) for group in self.groups for stack in group.stacks for cell in stack.cells)


def main_grid(table: Table, preset: str, differences: list[Difference]) -> Grid:
    groups = [
        Group(column, [_stack(table, column, metric, preset, differences) for metric in main_metrics(table, column)])
        for column in table.columns
    ]
    return Grid([group for group in groups if group.stacks])


def further_grid(table: Table, preset: str, differences: list[Difference]) -> Grid:
    """What was measured beyond the metrics of the paper's table."""
    groups = []
    for column in table.columns:
        shown = main_metrics(table, column)
        metrics = [metric for metric in HEADINGS if metric not in shown and _measured(table, column, metric)]
        if metrics:
            groups.append(Group(column, [_stack(table, column, metric, preset, differences) for metric in metrics]))
    return Grid(groups)


def base_of(table: Table, row: Row) -> Row | None:
    """The other row that this one's change is shown against, if the table has it."""
    base = next((other for other in table.rows if other.label == (row.base or table.base)), None)
    return None if base is row else base


def is_base(table: Table, row: Row) -> bool:
    return any(base_of(table, other) is row for other in table.rows)


def about_headings(table: Table) -> list[str]:
    return list(dict.fromkeys(heading for row in table.rows for heading in row.about))


def row_notes(table: Table) -> list[str]:
    """They are numbered from 1, and the notes on published numbers after them."""
    return list(dict.fromkeys(row.note for row in table.rows if row.note))


def remarks_on(table: Table, row: Row, column: Column, metric: str) -> list[int]:
    numbered = enumerate(table.remarks, len(row_notes(table)) + 1)
    return [number for number, remark in numbered if (row.label, column.label, metric) in remark.cells]


def noise_sources(table: Table) -> list[str]:
    return sorted({each.covers for *_, result in cells_of(table) for each in result.intervals.values()})


def seed_counts(table: Table) -> list[int]:
    return sorted({result.seeds for *_, result in cells_of(table) if result.seeds > 1})


def _measured(table: Table, column: Column, metric: str) -> bool:
    return any(known(result.measured.get(metric)) for _, result in results_of(table, column))


def _stack(table: Table, column: Column, metric: str, preset: str, differences: list[Difference]) -> Stack:
    cells, ranked = [], metric == headline(table, column)
    noted = [
        remarks_on(table, row, column, metric) for row, each in results_of(table, column) if metric in each.published
    ]
    shared = [number for number in noted[0] if all(number in each for each in noted)] if len(noted) > 1 else []
    for index, row in enumerate(table.rows):
        result = row.results.get(column.label, NOT_RUN)
        base = base_of(table, row)
        reference = base.results.get(column.label, NOT_RUN) if base else NOT_RUN
        published, measured = result.published.get(metric), result.measured.get(metric)
        apart = withheld(metric, result, column, preset)
        cell = Cell(
            published=number(metric, published),
            measured=number(metric, measured),
            spread=number(metric, result.spread.get(metric)) if known(measured) and metric not in COUNTED else "",
            difference=change(metric, measured, published) if comparable(metric, result, column, preset) else "",
            withheld=apart,
            published_change=change(metric, published, reference.published.get(metric)),
            measured_change=change(metric, measured, reference.measured.get(metric)),
            marks=[each.mark for each in differences if apart and each.mark and (index, column.label) in each.cells],
            interval=bounds(metric, result.intervals.get(metric)),
            rank=rank_text(table, column, result) if ranked else "",
            remarks=[number for number in remarks_on(table, row, column, metric) if number not in shared],
        )
        cells.append(cell)
    return Stack(metric, cells, shared, metric != "fps" or len(timed_on(table, column)) < 2)
