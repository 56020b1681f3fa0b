"""The scale of a board's interval column, and its chart of accuracy against cost."""

import math
from dataclasses import dataclass

from markupsafe import Markup

from reports.numbers import heading, number
from reports.pareto import Point, front, scatter
from reports.shapes import svg
from reports.site.model import Board, Group, Row

MOST_POINTS = 24


@dataclass(frozen=True)
class Scale:
    low: float
    high: float
    step: float

    def __call__(self, value: float) -> str:
        return f"{100 * (value - self.low) / (self.high - self.low):.2f}%"

    @property
    def ticks(self) -> list[float]:
        return [self.low + index * self.step for index in range(round((self.high - self.low) / self.step) + 1)]


def scale_of(board: Board, rows: list[Row] | None = None) -> Scale:
    """Round numbers around the scores and intervals of these rows, or of all that are drawn."""
    rows = rows or [row for group in board.groups if group.comparable for row in group.rows]
    ends = [end for row in rows if row.interval for end in (row.interval.low, row.interval.high)]
    ends += [row.values[board.metrics[0]] or 0 for row in rows]
    step = next(each for each in (1, 2, 5, 10, 20) if max(ends) - min(ends) <= 5 * each)
    low = math.floor(min(ends) / step) * step
    return Scale(low, max(math.ceil(max(ends) / step) * step, low + step), step)


def cost_charts(board: Board) -> list[tuple[Group, str, int, Markup]]:
    """For each ranked group whose rows have a cost: that cost, how many rows are left out, and the chart."""
    metric, charts = board.metrics[0], []
    for group in (each for each in board.groups if each.ranked):
        cost = max(("gflops", "params"), key=lambda key: sum(bool(row.values.get(key)) for row in group.rows))
        points = [
            Point(
                row.entry.name,
                amount / (1e6 if cost == "params" else 1),
                score,
                f"{row.entry.name}: {number(metric, score)} {metric}, {number(cost, amount)} {heading(cost)}",
                row.interval,
            )
            for row in group.rows
            if (amount := row.values.get(cost)) and (score := row.values[metric]) is not None
        ]
        if len(points) >= 3:
            best = set(map(id, front(points)))
            shown = sorted(points, key=lambda point: id(point) not in best)[:MOST_POINTS]
            drawing = scatter(shown, heading(cost), metric, published=board.section == "published")
            chart = Markup(svg(drawing, f"{metric} against {heading(cost)}; the table has the same numbers"))
            charts.append((group, heading(cost), len(group.rows) - len(shown), chart))
    return charts
