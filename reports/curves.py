"""Charts of lines: a paper's sweep over a setting, and training curves."""

from collections.abc import Iterable

from reports.comparison import main_metrics, results_of, row_name, withheld
from reports.model import Column, Table
from reports.numbers import PARAMETERS, heading, known
from reports.plots import Series, lines
from reports.shapes import Chart, Points

MOST_POINTS = 100


def sweep_charts(table: Table, column: Column, preset: str) -> list[Chart]:
    """The paper's line chart, one metric at a time. Series that are not comparable never share a vertical axis."""
    if table.chart is None:
        return []
    placed = [(row.x, result) for row, result in results_of(table, column) if known(row.x)]
    noted = any(row.note and result.published for row, result in results_of(table, column))
    charts = []
    for metric in dict.fromkeys([*main_metrics(table, column), "gflops"]):
        unit, name = 1e6 if metric in PARAMETERS else 1, heading(metric)
        published = _points(((x, result.published.get(metric)) for x, result in placed), unit)
        measured = _points(((x, result.measured.get(metric)) for x, result in placed), unit)
        remarked = noted or any(cell[1:] == (column.label, metric) for each in table.remarks for cell in each.cells)
        source = "Published (see the notes)" if remarked else "Published"
        both = [Series(source, published, published=True), Series("Measured", measured)]
        both = [series for series in both if series.points]
        apart = metric == "fps" or any(withheld(metric, result, column, preset) for _, result in placed)
        if apart and len(both) == 2:
            for each in both:
                drawing = lines([each], table.chart, name, discrete=True)
                charts.append(Chart(f"{each.label} {name}", drawing, caveat="not comparable", published=each.published))
        elif both:
            charts.append(Chart(name, lines(both, table.chart, name, discrete=True), published=not measured))
    return charts


def training_charts(table: Table, column: Column) -> list[Chart]:
    """The total loss, then each score, with a series for each row. A row has one style in all of them."""
    found: dict[str, list[Series]] = {"training loss": []}
    for index, row in enumerate(table.rows):
        if column.label in row.results:
            curves = row.results[column.label].curves
            for name, curve in {"training loss": curves.losses.get("loss", []), **curves.scores}.items():
                if points := thinned(curve):
                    found.setdefault(name, []).append(Series(row_name(table, row), points, index))
    return [
        Chart(name[:1].upper() + name[1:], lines(series, "optimiser step", name))
        for name, series in found.items()
        if series
    ]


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
