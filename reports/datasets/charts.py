"""Which charts a description has. The page and the exported files show the same drawings."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from reports.datasets.layouts import Counts, contact_sheet, curves, heat_map, level_bars, upright_bars
from reports.datasets.measures import Part
from reports.datasets.model import DatasetReport, Description, Statistics
from reports.datasets.names import file_stem
from reports.datasets.sheets import label
from reports.plots import COLOURS
from reports.shapes import Drawing

MOST_COUNTS, MOST_CLASSES = 10, 30
_CHANNELS = {"red": "bad", "green": "series-3", "blue": "series-6"}
"""The nearest of the page's colours."""
_Measured = list[tuple[str, str, Statistics]]
"""Each dataset with its label and colour."""


@dataclass(frozen=True)
class Chart:
    title: str
    drawing: Drawing
    dataset: str = ""
    """Where it shows one and does not name it itself."""


def _shares(counts: Sequence[int]) -> list[float]:
    total = sum(counts) or 1
    return [100 * count / total for count in counts]


def _counts(name: str, colour: str, values: Sequence[float]) -> Counts:
    """Of whole numbers, or of shares. One that is not zero never reads as zero."""
    printed = [
        f"{each:,}" if isinstance(each, int) else "<0.1" if 0 < each < 0.05 else f"{each:.1f}" for each in values
    ]
    return Counts(name, colour, values, printed)


def _balance(name: str, colour: str, found: Statistics) -> Iterator[Chart]:
    """Classes keep one order in all three: the background, then by number of objects."""
    classes = sorted(found.classes, key=lambda each: (each.objects is not None, -(each.objects or 0)))[:MOST_CLASSES]
    cut = f" ({MOST_CLASSES} of {len(found.classes)} classes)" if len(found.classes) > MOST_CLASSES else ""
    titles = {"objects": "Objects by class", "images": "Images by class", "pixels_percent": "Pixels by class, in %"}
    for key, title in titles.items():
        values = {each.name: value for each in classes if (value := getattr(each, key)) is not None}
        if values:
            counts = _counts(name, colour, list(values.values()))
            yield Chart(title + cut, level_bars(list(values), counts), name)


def _upright(measured: _Measured, steps: list[str], counts: list[list[int]], axis: str, unit: str) -> Drawing:
    """Datasets of different sizes are compared by shares."""
    several = len(measured) > 1
    series = [
        _counts(name, colour, _shares(its) if several else its)
        for (name, colour, _), its in zip(measured, counts, strict=True)
    ]
    return upright_bars(steps, series, axis, f"% of {unit}" if several else unit)


def _per_image(measured: _Measured) -> Chart:
    most = max(len(found.images_by_objects) - 1 for *_, found in measured)
    last = min(most, MOST_COUNTS)
    steps = [*map(str, range(last)), f"{last}+" if most > last else str(last)]
    padded = [found.images_by_objects + [0] * last for *_, found in measured]
    counts = [[*each[:last], sum(each[last:])] for each in padded]
    return Chart("Objects per image", _upright(measured, steps, counts, "objects in the image", "images"))


def _sizes(measured: _Measured) -> Chart:
    inner = measured[0][2].histograms["size"].edges[1:-1]
    steps = [f"<{inner[0]:g}", *(f"{low:g}\N{EN DASH}{high:g}" for low, high in pairwise(inner)), f">{inner[-1]:g}"]
    counts = [found.histograms["size"].counts for *_, found in measured]
    return Chart("Object sizes", _upright(measured, steps, counts, "area, in % of the image", "objects"))


def _contrast(measured: _Measured, kind: str) -> Chart:
    key = f"{kind}_contrast"
    series = [_counts(name, colour, _shares(found.histograms[key].counts)) for name, colour, found in measured]
    edges = measured[0][2].histograms[key].edges
    drawing = curves(edges, series, f"{kind} Bhattacharyya distance", "% of objects")
    return Chart(f"{kind.capitalize()} contrast", drawing)


def _channels(name: str, found: Statistics) -> Chart:
    series = [_counts(key, colour, _shares(found.histograms[key].counts)) for key, colour in _CHANNELS.items()]
    drawing = curves(found.histograms["red"].edges, series, "mean intensity of the image", "% of images")
    return Chart("Channel intensity", drawing, name)


def charts(description: Description, part: Part) -> list[Chart]:
    measured = [
        (label(entry), f"series-{index % COLOURS}", found) for index, (entry, found) in enumerate(description.measured)
    ]
    match part if measured else None:
        case "balance":
            return [chart for each in measured for chart in _balance(*each)]
        case "counts":
            return [_per_image(measured)]
        case "sizes":
            return [_sizes(measured)]
        case "contrast":
            return [_contrast(measured, "global"), _contrast(measured, "local")]
        case "location":
            title = "objects that cover each place"
            return [Chart("Location", heat_map(found.location, title), name) for name, _, found in measured]
        case "channels":
            return [_channels(name, found) for name, _, found in measured]
    return []


def _galleries(description: Description, part: Part) -> list[Chart]:
    shown = [(entry, getattr(found, part)) for entry, found in description.measured if part in ("gallery", "samples")]
    return [Chart(part, contact_sheet(pairs), label(entry)) for entry, pairs in shown if pairs]


def chart_files(report: DatasetReport, kind: str) -> Iterator[tuple[str, bytes]]:
    """Every chart and gallery as `pdf` or `png`, each with a file name of its own."""
    from reports.export import chart_file

    found = [
        chart
        for description in report.descriptions
        for part in description.parts
        for chart in (*charts(description, part), *_galleries(description, part))
    ]
    for number, chart in enumerate(found, 1):
        words = file_stem(f"{chart.title} {chart.dataset}")
        caption = f"{chart.dataset}: {chart.title.lower()}" if chart.dataset else ""
        yield f"data-{number:02}-{words}.{kind}", chart_file(chart.drawing, caption, kind)
