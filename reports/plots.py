"""Lays out each kind of chart as a drawing."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from reports.axes import fitting, frame, horizontal_axis, linear
from reports.model import Interval
from reports.shapes import Box, Dot, Drawing, Line, Mark, Points, Shape, Text, shortened, text_width

WIDTH, LEFT, TOP, BOTTOM = 440, 46, 26, 216
"""Of a line chart, and of the area inside its axes."""
COLOURS, DASHES = 8, ((), (5, 4), (1.5, 3))
MOST_MARKERS, PITCH = 12, 25


@dataclass(frozen=True)
class Series:
    label: str
    points: Points
    style: int = 0
    """Its colour. After the last they repeat, with other dashes."""
    published: bool = False


@dataclass(frozen=True)
class Entry:
    """One line of a chart of intervals."""

    label: str
    interval: Interval
    printed: str
    strong: bool
    badge: str = ""


def lines(
    series: Sequence[Series], x_title: str, y_title: str, discrete: bool = False, reach: Sequence[float] = ()
) -> Drawing:
    """With `discrete`, each point gets a tick. The vertical axis also holds the values in `reach`."""
    places = sorted({x for each in series for x, _ in each.points})
    x = linear(places, LEFT, WIDTH - 14, margin=0.05 * discrete, whole=not discrete)
    if len(places) == 1 or (discrete and len(places) <= MOST_MARKERS):
        x = replace(x, ticks=places)
    values = [*reach, *(value for each in series for _, value in each.points)]
    y = fitting(values, BOTTOM, TOP) if y_title.endswith("loss") else linear(values, BOTTOM, TOP)
    marks, left, top = [], 4.0, BOTTOM + 54.0
    for each in series:
        label = shortened(each.label, 50)
        if left > 4 and left + 28 + text_width(label) > WIDTH:
            left, top = 4, top + 18
        colour = "soft" if each.published else f"series-{each.style % COLOURS}"
        dashes = DASHES[1 if each.published else each.style // COLOURS % len(DASHES)]
        points = [(x(across), y(up)) for across, up in each.points]
        marked = [*points, (left + 11, top)] if discrete or len(points) <= MOST_MARKERS else []
        shapes: list[Shape] = [
            *(Line(path, colour, 1.8, dashes) for path in (points, [(left, top), (left + 22, top)])),
            *(Dot(*point, colour, 4 if each.published else 2.8, each.published) for point in marked),
            Text(left + 28, top, label, colour="ink"),
        ]
        marks.append(Mark(each.label, shapes))
        left += 42 + text_width(label)
    return Drawing(WIDTH, top + 11, frame(x, y, x_title, y_title), marks)


def intervals(entries: Sequence[Entry], title: str, zero: bool = False) -> Drawing:
    """A line for each entry, top down: its label, a dot within its interval, and its numbers."""
    indent = 28 * any(each.badge for each in entries)
    left = indent + 18 + max(text_width(shortened(each.label)) for each in entries)
    numbers = 18 + max(text_width(each.printed, 11) for each in entries)
    width, bottom = max(560, left + 220 + numbers), PITCH * len(entries) + 8
    ends = [end for each in entries for end in (each.interval.low, each.interval.value, each.interval.high)]
    x = linear(ends + [0] * zero, left, width - numbers)
    ground: list[Shape] = [Line([(place, 0), (place, bottom)]) for place, _ in x.labels]
    if zero:
        ground.append(Line([(x(0), 0), (x(0), bottom)], "soft", 1.2, (4, 3)))
    marks = []
    for index, each in enumerate(entries):
        y, colour, span = PITCH * index + 16, "accent" if each.strong else "soft", each.interval
        shapes: list[Shape] = [
            Box(x(span.low), y - 5, max(1, x(span.high) - x(span.low)), 10, colour, 0.28),
            Dot(x(span.value), y, colour, 4),
            Text(indent + 4, y, shortened(each.label), colour="ink"),
            Text(width - 3, y, each.printed, "end", "ink" if each.strong else "soft", 11),
        ]
        if each.badge:
            shapes.append(Text(21, y, each.badge, "end", colour, bold=True))
        marks.append(Mark(f"{each.label}: {each.printed}", shapes))
    return Drawing(width, bottom + 41, ground + horizontal_axis(x, bottom, title), marks)


def bars(headings: Sequence[str], rows: Sequence[tuple[str, Sequence[tuple[float, str, str]]]], title: str) -> Drawing:
    """A panel for each heading, all on one scale. Each bar is a value, its printed form and a tip."""
    left = 20 + max(text_width(shortened(label)) for label, _ in rows)
    panel = max(92, *(16 + text_width(each) for each in headings))
    most = max(value for _, values in rows for value, _, _ in values)
    bottom = 26 + PITCH * len(rows)
    ground: list[Shape] = [Text(left, bottom + 16, title)]
    for place, heading in enumerate(headings):
        x = left + place * panel
        ground += [Text(x, 11, heading, colour="ink", bold=True), Line([(x, 24), (x, bottom)], "strong-rule")]
    marks = []
    for index, (label, values) in enumerate(rows):
        y = 38 + PITCH * index
        shapes: list[Shape] = [Text(4, y, shortened(label), colour="ink")]
        for place, (value, printed, _) in enumerate(values):
            x, length = left + place * panel, (panel - 44) * max(0, value) / most if most > 0 else 0
            shapes += [
                Box(x, y - 7, length, 14, f"series-{place % COLOURS}"),
                Text(x + length + 5, y, printed, size=11),
            ]
        marks.append(Mark("\n".join([label, *(tip for _, _, tip in values)]), shapes))
    return Drawing(left + max(panel * len(headings), text_width(title)), bottom + 28, ground, marks)


def matrix(names: Sequence[str], shares: Sequence[Sequence[float | None]], down: str, across: str) -> Drawing:
    """Of percentages. Where the names are too long to head the columns, numbers stand for them there."""
    side = 52 if len(names) <= 8 else 34
    numbered = any(text_width(name, 11) > side - 4 for name in names)
    labels = [f"{shortened(name, 26)} · {number}" if numbered else name for number, name in enumerate(names, 1)]
    left, top, height = 14 + max(text_width(label) for label in [*labels, down]), 42, 32 if len(names) <= 8 else 24
    ground: list[Shape] = [Text(left + side * len(names) / 2, 10, across, "middle"), Text(left - 8, 30, down, "end")]
    for index, (name, label, line) in enumerate(zip(names, labels, shares, strict=True)):
        y = top + height * index
        ground.append(Text(left + side * (index + 0.5), 30, str(index + 1) if numbered else name, "middle", "ink", 11))
        ground.append(Text(left - 8, y + height / 2 - 1, label, "end", "ink"))
        for place, share in enumerate(line):
            x, right = left + side * place, place == index
            colour, opacity = "series-0" if right else "series-1", 0.04 + 0.66 * ((share or 0) / 100) ** 0.6
            ground.append(Box(x, y, side - 2, height - 2, colour, opacity))
            if share is not None and (right or share >= 0.05):
                ground.append(Text(x + side / 2 - 1, y + height / 2 - 1, f"{share:.1f}", "middle", "ink", 11, right))
    return Drawing(left + side * len(names) + 2, top + height * len(names), ground)
