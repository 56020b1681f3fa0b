"""Which line charts a table has, as plain data. `reports.drawing` draws them."""

from collections.abc import Iterable
from dataclasses import dataclass

from reports.comparison import main_metrics, results_of, row_name, withheld
from reports.model import Column, Table
from reports.numbers import PARAMETERS, heading, known

Points = list[tuple[float, float]]
COLOURS = 8
"""How many series colours the style sheet has. Further rows repeat them with other dashes."""
MOST_POINTS = 200


@dataclass(frozen=True)
class Series:
    label: str
    style: str
    """Its classes in the style sheet."""
    points: Points


@dataclass(frozen=True)
class Chart:
    title: str
    axis: str
    """The title of the horizontal axis."""
    series: list[Series]
    discrete: bool = False
    """Each point is a row of the table, and gets a tick."""
    logarithmic: bool = False
    caveat: str = ""


def sweep_charts(table: Table, column: Column, preset: str) -> list[Chart]:
    """The paper's line chart, one metric at a time. Series that are not comparable never share a vertical axis."""
    if table.chart is None:
        return []
    placed = [(row.x, result) for row, result in results_of(table, column) if known(row.x)]
    noted = any(row.note and result.published for row, result in results_of(table, column))
    source = "Published (see the notes)" if noted else "Published"
    charts = []
    for metric in dict.fromkeys([*main_metrics(table, column), "gflops"]):
        unit = 1e6 if metric in PARAMETERS else 1
        published = _points(((x, result.published.get(metric)) for x, result in placed), unit)
        measured = _points(((x, result.measured.get(metric)) for x, result in placed), unit)
        both = [Series(source, "published", published), Series("Measured", "measured", measured)]
        both = [series for series in both if series.points]
        apart = metric == "fps" or any(withheld(metric, result, column, preset) for _, result in placed)
        if apart and len(both) == 2:
            charts += [
                Chart(f"{each.label} {heading(metric)}", table.chart, [each], discrete=True, caveat="not comparable")
                for each in both
            ]
        elif both:
            charts.append(Chart(heading(metric), table.chart, both, discrete=True))
    return charts


def training_charts(table: Table, column: Column) -> list[Chart]:
    """The total loss, then each score, with a series for each row. A row has one style in all of them."""
    losses: list[Series] = []
    scores: dict[str, list[Series]] = {}
    for index, row in enumerate(table.rows):
        if column.label not in row.results:
            continue
        curves, name = row.results[column.label].curves, row_name(table, row)
        style = f"colour-{index % COLOURS} dash-{index // COLOURS % 3}"
        if points := thinned(curves.losses.get("loss", [])):
            losses.append(Series(name, style, points))
        for score, curve in curves.scores.items():
            if points := _points(curve):
                scores.setdefault(score, []).append(Series(name, style, points))

    charts = [Chart(score, "optimiser step", series) for score, series in scores.items()]
    if losses:
        values = [value for series in losses for _, value in series.points]
        wide = min(values) > 0 and max(values) > 20 * min(values)
        charts.insert(0, Chart("training loss", "optimiser step", losses, logarithmic=wide))
    return charts


def thinned(curve: Iterable[tuple[float, float]], most: int = MOST_POINTS) -> Points:
    """At most `most` points, each the mean of a stretch of the curve."""
    points = _points(curve)
    length = max(1, -(-len(points) // most))
    stretches = [points[start : start + length] for start in range(0, len(points), length)]
    return [(sum(x for x, _ in each) / len(each), sum(y for _, y in each) / len(each)) for each in stretches]


def sparkline(curve: Iterable[tuple[float, float]]) -> str:
    """The `points` of an SVG polyline that fills a box of 100 by 20."""
    values = [value for _, value in thinned(curve, 40)]
    if len(values) < 2:
        return ""
    top, span = max(values), max(values) - min(values)
    heights = [20 * (top - value) / span if span else 10 for value in values]
    return " ".join(f"{100 * index / (len(values) - 1):.0f},{height:.1f}" for index, height in enumerate(heights))


def _points(pairs: Iterable[tuple[float, float | None]], unit: float = 1) -> Points:
    return sorted((x, y / unit) for x, y in pairs if known(y))
