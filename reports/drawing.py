"""Draws a chart as inline SVG that takes its colours and type from the page.

Only numbers pass through matplotlib. Titles and legends are set in HTML, so a user's text is never read as TeX.
"""

import io
import re
from typing import TYPE_CHECKING
from xml.etree import ElementTree

from reports.charts import Chart

if TYPE_CHECKING:
    from matplotlib.axes import Axes

SIZE = (440, 220)
"""In the SVG's own units."""
MOST_MARKERS = 12


def svg(chart: Chart, name: str) -> str:
    """`name` must differ between the charts of a page, because ids inside the SVG are made from it."""
    import matplotlib.style
    from matplotlib.figure import Figure

    with matplotlib.style.context(["default", {"svg.fonttype": "none", "svg.hashsalt": name, "font.size": 12}]):
        figure = Figure(figsize=(SIZE[0] / 72, SIZE[1] / 72), frameon=False)
        axes = figure.add_axes((0.09, 0.11, 0.9, 0.86), frameon=False)
        for index, series in enumerate(chart.series):
            marked = chart.discrete or len(series.points) <= MOST_MARKERS
            x, y = zip(*series.points, strict=True)
            size = 8 if series.style == "published" else 5 if chart.discrete else 3
            axes.plot(x, y, marker="o" if marked else "", markersize=size, clip_on=False, gid=f"series-{index}")
        _set_ticks(axes, chart)
        drawn = io.StringIO()
        figure.savefig(drawn, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
    return _restyle(drawn.getvalue(), chart)


def _set_ticks(axes: "Axes", chart: Chart) -> None:
    from matplotlib import ticker

    places = sorted({x for series in chart.series for x, _ in series.points})
    if len(places) == 1 or (chart.discrete and len(places) <= MOST_MARKERS):
        axes.set_xticks(places)
    else:
        axes.xaxis.set_major_locator(ticker.MaxNLocator(5, integer=not chart.discrete, steps=[1, 2, 5, 10]))
    if chart.logarithmic:
        axes.set_yscale("log")
        low, high = axes.get_ylim()
        axes.yaxis.set_major_locator(ticker.LogLocator(subs=(1, 3) if high < 1e4 * low else (1,)))
        axes.minorticks_off()
    else:
        axes.yaxis.set_major_locator(ticker.MaxNLocator(5, steps=[1, 2, 5, 10]))
        axes.margins(y=0.1)
        if all(y >= 0 for series in chart.series for _, y in series.points):
            axes.set_ylim(bottom=max(0, axes.get_ylim()[0]))
    axes.xaxis.set_major_formatter(lambda value, _: _tick(value, thousands=places[-1] >= 10_000))
    axes.yaxis.set_major_formatter(lambda value, _: _tick(value, thousands=abs(value) >= 10_000))
    axes.tick_params(length=0, pad=7)
    axes.grid(axis="y")


def _tick(value: float, thousands: bool) -> str:
    value = round(value, 10)
    if value == 0:
        return "0"
    return f"{value / 1000:g}k" if thousands else f"{value:g}"


def _restyle(drawn: str, chart: Chart) -> str:
    """Swaps matplotlib's inline styles for classes, and drops the ids that another chart would repeat."""
    root = ElementTree.fromstring(drawn)
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
        element.attrib = {key.rpartition("}")[2]: value for key, value in element.attrib.items()}
        element.attrib.pop("clip-path", None)
        if anchor := re.search(r"text-anchor: (\w+)", element.attrib.pop("style", "")):
            element.set("text-anchor", anchor[1])
        if element.tag == "g" and (series := re.fullmatch(r"series-(\d+)", element.attrib.pop("id", ""))):
            element.set("class", f"series series-{series[1]} {chart.series[int(series[1])].style}")
    for definitions in root.findall("defs"):  # a style sheet that would apply to the whole page, and the clip path
        root.remove(definitions)
    label = f"{chart.title} against {chart.axis}"
    root.attrib = {"viewBox": f"0 0 {SIZE[0]} {SIZE[1]}", "class": "plot", "role": "img", "aria-label": label}
    return re.sub(r"\s*\n\s*", " ", ElementTree.tostring(root, encoding="unicode"))
