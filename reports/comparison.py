"""When a measured number may stand against a published one, and what to tell the reader when it may not."""

from collections.abc import Iterator
from dataclasses import dataclass

from reports.model import Column, Result, Row, Table
from reports.numbers import COSTS, COUNTED, known


@dataclass(frozen=True)
class Difference:
    """One departure from the paper, with every cell that it concerns."""

    text: str
    scope: str
    """Those cells, in words."""
    cells: frozenset[tuple[int, str]]
    """Each is a row's index and a column's label."""
    mark: str
    """The letter that points here from a cell. Empty if whole columns share the difference."""


def results_of(table: Table, column: Column) -> list[tuple[Row, Result]]:
    return [(row, row.results[column.label]) for row in table.rows if column.label in row.results]


def cells_of(table: Table) -> Iterator[tuple[int, Row, Column, Result]]:
    for index, row in enumerate(table.rows):
        for column in table.columns:
            if column.label in row.results:
                yield index, row, column, row.results[column.label]


def main_metrics(table: Table, column: Column) -> list[str]:
    """The table's own, each followed by its best on the test set where there is one."""
    given = {key for _, each in results_of(table, column) for key in (*each.published, *each.measured)}
    kinds = (kind for metric in table.metrics for kind in (metric, *{f"{metric}_best_on_test"} & given))
    return list(dict.fromkeys(kinds))


def headline(table: Table, column: Column) -> str:
    """The score that ranks a column."""
    instances = any("mAP" in each.measured or "mAP" in each.published for _, each in results_of(table, column))
    return "mAP" if instances else "mIoU"


def rank_text(table: Table, column: Column, result: Result) -> str:
    """Such as `=1` for a shared first place."""
    sharing = sum(each.rank == result.rank for _, each in results_of(table, column))
    return f"{'=' * (sharing > 1)}{result.rank}" if result.rank else ""


def timed_on(table: Table, column: Column) -> list[str]:
    """The devices. FPS is ranked only where there is one."""
    return sorted({each.device for _, each in results_of(table, column) if known(each.measured.get("fps"))})


def cautions(column: Column, preset: str) -> list[str]:
    """These go on every table and figure, so that a cropped one still says what it is."""
    data = ["generated data"] * column.generated + ["validation split"] * column.on_validation
    return data + [f"{preset} preset"] * (preset != "paper")


def departures(result: Result, column: Column, preset: str) -> list[str]:
    """The result's differences. Generated data or another preset is one even if the result names none."""
    if result.differences:
        return result.differences
    return ["generated data"] * column.generated + [f"the {preset} preset"] * (preset != "paper")


def comparable(metric: str, result: Result, column: Column, preset: str) -> bool:
    if metric == "fps":
        return False
    if metric in COUNTED:
        return preset == "paper" and not result.other_network
    return not departures(result, column, preset)


def withheld(metric: str, result: Result, column: Column, preset: str) -> bool:
    """Whether both numbers exist, and a departure from the paper keeps them apart."""
    both = known(result.published.get(metric)) and known(result.measured.get(metric))
    return both and metric != "fps" and not comparable(metric, result, column, preset)


def differences(table: Table, preset: str) -> list[Difference]:
    """Each difference that keeps a pair of numbers apart, once. Those of whole columns come first."""
    paired: set[tuple[int, str]] = set()
    concerned: dict[str, set[tuple[int, str]]] = {}
    for index, _, column, result in cells_of(table):
        if any(withheld(metric, result, column, preset) for metric in result.published):
            for text in departures(result, column, preset):
                concerned.setdefault(text, set()).add((index, column.label))
        elif not any(known(value) for metric, value in result.measured.items() if metric not in COSTS):
            continue
        paired.add((index, column.label))

    shared, particular = [], list[Difference]()
    for text, cells in concerned.items():
        labels = [column.label for column in table.columns if any(label == column.label for _, label in cells)]
        if cells == {cell for cell in paired if cell[1] in labels}:
            scope = "Every measured row" if cells == paired else ", ".join(labels)
            shared.append(Difference(text, scope, frozenset(cells), ""))
        else:
            particular.append(Difference(text, name_cells(table, cells), frozenset(cells), _letter(len(particular))))
    return sorted(shared, key=lambda difference: -len(difference.cells)) + particular


def row_name(table: Table, row: Row) -> str:
    """Its label, with the descriptive cells that tell it from other rows of that label."""
    namesakes = [other for other in table.rows if other.label == row.label]
    telling = [text for key, text in row.about.items() if any(other.about.get(key) != text for other in namesakes)]
    return f"{row.label} ({', '.join(telling)})" if telling else row.label


def name_cells(table: Table, cells: set[tuple[int, str]]) -> str:
    """Such as `FCN, UNet on DUT`. A row's columns are named only if some are left out."""
    names = []
    for index, row in enumerate(table.rows):
        labels = [column.label for column in table.columns if (index, column.label) in cells]
        if labels:
            where = f" on {' and '.join(labels)}" if len(labels) < len(table.columns) else ""
            names.append(row_name(table, row) + where)
    return ", ".join(names)


def _letter(index: int) -> str:
    return chr(ord("a") + index % 26) * (1 + index // 26)
