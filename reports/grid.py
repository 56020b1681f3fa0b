"""A table in its paper's layout, as text: under each dataset column and metric, published beside measured."""

from dataclasses import dataclass

from reports.comparison import Difference, cells_of, comparable, main_metrics, results_of, withheld
from reports.model import Column, Result, Row, Table
from reports.numbers import COUNTED, HEADINGS, change, known, number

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


@dataclass(frozen=True)
class Stack:
    """One metric of one dataset column, with a cell for each row."""

    metric: str
    cells: list[Cell]

    @property
    def kinds(self) -> list[str]:
        """The printed columns that it needs."""
        published = any(cell.published for cell in self.cells)
        compared = any(cell.difference for cell in self.cells)
        return ["published"] * published + ["measured"] + ["difference"] * compared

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


def seed_counts(table: Table) -> list[int]:
    return sorted({result.seeds for *_, result in cells_of(table) if result.seeds > 1})


def _measured(table: Table, column: Column, metric: str) -> bool:
    return any(known(result.measured.get(metric)) for _, result in results_of(table, column))


def _stack(table: Table, column: Column, metric: str, preset: str, differences: list[Difference]) -> Stack:
    cells = []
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
        )
        cells.append(cell)
    return Stack(metric, cells)
