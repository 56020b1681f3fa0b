"""Accuracy against cost, with the rows that no other beats on both."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from reports.axes import fitting, frame, linear
from reports.model import Interval
from reports.shapes import Box, Dot, Drawing, Line, Mark, Shape, Text, shortened, text_width

WIDTH, LEFT, TOP, BOTTOM = 560, 46, 26, 310
_Area = tuple[float, float, float, float]
"""Left, top, right and bottom."""


@dataclass(frozen=True)
class Point:
    label: str
    cost: float
    score: float
    tip: str = ""
    interval: Interval | None = None


def front(points: Sequence[Point], more_is_better: bool = False) -> list[Point]:
    """From the cheapest, or the fastest, to the most accurate."""
    sign, kept = -1 if more_is_better else 1, list[Point]()
    for point in sorted(points, key=lambda each: (sign * each.cost, -each.score)):
        if not kept or point.score > kept[-1].score or (point.cost, point.score) == (kept[-1].cost, kept[-1].score):
            kept.append(point)
    return kept


def scatter(
    points: Sequence[Point], x_title: str, y_title: str, more_is_better: bool = False, published: bool = False
) -> Drawing:
    x = fitting((point.cost for point in points), LEFT, WIDTH - 14)
    ends = [end for point in points if point.interval for end in (point.interval.low, point.interval.high)]
    y = linear([*ends, *(point.score for point in points)], BOTTOM, TOP)
    best, colour = front(points, more_is_better), "ink" if published else "accent"
    steps = [(x(best[0].cost), y(best[0].score))]
    for point in best[1:]:
        steps += [(x(point.cost), steps[-1][1]), (x(point.cost), y(point.score))]
    steps.append((x.start if more_is_better else x.end, steps[-1][1]))
    key = [(WIDTH - 112.0, TOP - 15.0), (WIDTH - 90.0, TOP - 15.0)]
    ground = frame(x, y, x_title, y_title)
    for (start, height), (end, _) in pairwise(steps):
        low, high = sorted((round(start), round(end)))
        ground += [Box(low, height, high - low, BOTTOM - height, colour, 0.05)] * (low < high)
    ground += [*(Line(path, colour, 1.2, (5, 4)) for path in (steps, key)), Text(WIDTH - 84, TOP - 15, "Pareto front")]
    taken = [(x(each.cost) - 5, y(each.score) - 5, x(each.cost) + 5, y(each.score) + 5) for each in points]
    taken += [(min(a, b), y0 - 0.2, max(a, b), y0 + 0.2) for (a, y0), (b, _) in pairwise(steps)]
    spans = [(x(each.cost), each.interval) for each in points if each.interval]
    taken += [(across - 0.5, y(span.high), across + 0.5, y(span.low)) for across, span in spans]
    marks = []
    for point in sorted(points, key=lambda each: each not in best):
        across, up, leading = x(point.cost), y(point.score), point in best
        paint, shapes = colour if leading else "soft", list[Shape]()
        if span := point.interval:
            shapes.append(Line([(across, y(span.low)), (across, y(span.high))], paint if leading else "strong-rule"))
        label = shortened(point.label, 28)
        left, top, right, bottom = _free_area(across, up, 1.05 * text_width(label, 11), taken)
        taken.append((left, top, right, bottom))
        nearest = min(max(across, left), right), min(max(up, top), bottom)
        if abs(nearest[0] - across) + abs(nearest[1] - up) > 15:
            shapes.append(Line([(across, up), nearest], "strong-rule", 0.7))
        shapes.append(Dot(across, up, paint, 4.5 if leading else 3.5, hollow=published))
        ink, middle = "ink" if leading else "soft", (top + bottom) / 2
        if right <= across:
            shapes.append(Text(right, middle, label, "end", ink, 11, leading))
        else:
            shapes.append(Text(left, middle, label, "start", ink, 11, leading))
        marks.append(Mark(point.tip + "; on the Pareto front" * leading, shapes))
    return Drawing(WIDTH, BOTTOM + 41, ground, marks)


def _free_area(x: float, y: float, width: float, taken: list[_Area]) -> _Area:
    """For a label: the nearest that stays inside the axes and covers nothing, or else the one that covers least."""

    def covered(area: _Area) -> float:
        outside = area[0] < LEFT or area[2] > WIDTH or area[1] < TOP - 6 or area[3] > BOTTOM
        return 1e6 * outside + sum(
            max(0, min(area[2], other[2]) - max(area[0], other[0]))
            * max(0, min(area[3], other[3]) - max(area[1], other[1]))
            for other in taken
        )

    areas = [
        (left, y + rise - 6, left + width, y + rise + 6)
        for rise in (8, -8, 0, 20, -20, 33, -33, 46, -46, 59, -59)
        for left in (x + 7, x - 7 - width)
    ]
    return next((area for area in areas if not covered(area)), None) or min(areas, key=covered)
