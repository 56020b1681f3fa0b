"""Which charts a description has, as plain data. The page and the exported files are drawn from the same."""

from dataclasses import dataclass
from itertools import pairwise

from reports.datasets.measures import Part
from reports.datasets.model import Description, Histogram, Pair, Statistics
from reports.datasets.sheets import label

MOST_COUNTS, MOST_CLASSES = 10, 30
CHANNEL_COLOURS = {"red": 1, "green": 3, "blue": 6}
"""Places among the series colours."""


@dataclass(frozen=True)
class Series:
    label: str
    colour: int
    values: list[float]


@dataclass(frozen=True)
class Bars:
    title: str
    unit: str
    """What a bar's length measures. It starts with `%` where that is a share."""
    categories: list[str]
    series: list[Series]
    axis: str = ""
    """What the categories are, where they are steps of a quantity. Their bars then stand upright."""

    @property
    def top(self) -> float:
        return max((value for each in self.series for value in each.values), default=0) or 1

    def text(self, value: float) -> str:
        if not self.unit.startswith("%"):
            return f"{value:,.0f}"
        return "0" if not value else "<0.1" if value < 0.05 else f"{value:.1f}"


@dataclass(frozen=True)
class Curves:
    title: str
    unit: str
    axis: str
    places: list[float]
    """The middle of each bin."""
    series: list[Series]


@dataclass(frozen=True)
class Map:
    title: str
    cells: list[list[float]]

    @property
    def top(self) -> float:
        return max(map(max, self.cells))


@dataclass(frozen=True)
class Gallery:
    title: str
    pairs: list[Pair]


Chart = Bars | Curves | Map | Gallery
_Measured = list[tuple[str, int, Statistics]]
"""Each dataset with its label and colour."""


def _shares(counts: list[int]) -> list[float]:
    total = sum(counts) or 1
    return [100 * count / total for count in counts]


def _middles(histogram: Histogram) -> list[float]:
    return [(low + high) / 2 for low, high in pairwise(histogram.edges)]


def _balance(name: str, colour: int, found: Statistics) -> list[Chart]:
    """Classes keep one order in all of a dataset's charts: that of their number of objects."""
    classes = sorted(found.classes, key=lambda each: (each.objects is not None, -(each.objects or 0)))[:MOST_CLASSES]
    cut = f", the {MOST_CLASSES} with most objects" if len(found.classes) > MOST_CLASSES else ""
    kinds = {
        "objects": {each.name: each.objects for each in classes if each.objects is not None},
        "images that have it": {each.name: each.images for each in classes},
        "% of all pixels": {each.name: each.pixels_percent for each in classes},
    }
    return [
        Bars(f"{name}: {what} by class{cut}", unit, list(values), [Series(name, colour, list(values.values()))])
        for what, (unit, values) in zip(("objects", "images", "pixels"), kinds.items(), strict=True)
    ]


def _upright(title: str, unit: str, axis: str, steps: list[str], measured: _Measured, counts: list[list[int]]) -> Bars:
    """Datasets of different sizes are compared by shares."""
    series = [
        Series(name, colour, _shares(its) if len(measured) > 1 else list(its))
        for (name, colour, _), its in zip(measured, counts, strict=True)
    ]
    return Bars(title, f"% of {unit}" if len(measured) > 1 else unit, steps, series, axis)


def _counts(measured: _Measured) -> Bars:
    most = max(len(found.images_by_objects) - 1 for *_, found in measured)
    last = min(most, MOST_COUNTS)
    steps = [*map(str, range(last)), f"{last}+" if most > last else str(last)]
    padded = [found.images_by_objects + [0] * last for *_, found in measured]
    counts = [[*each[:last], sum(each[last:])] for each in padded]
    return _upright("Objects per image", "images", "objects in the image", steps, measured, counts)


def _sizes(measured: _Measured) -> Bars:
    histograms = [found.histograms["size"] for *_, found in measured]
    inner = histograms[0].edges[1:-1]
    steps = [f"<{inner[0]:g}", *(f"{low:g}\N{EN DASH}{high:g}" for low, high in pairwise(inner)), f">{inner[-1]:g}"]
    counts = [each.counts for each in histograms]
    return _upright("Object sizes", "objects", "area, in % of the image", steps, measured, counts)


def _contrast(measured: _Measured, kind: str) -> Curves:
    key = f"{kind}_contrast"
    series = [Series(name, colour, _shares(found.histograms[key].counts)) for name, colour, found in measured]
    places = _middles(measured[0][2].histograms[key])
    return Curves(f"{kind.capitalize()} colour contrast", "% of objects", "Bhattacharyya distance", places, series)


def _channels(name: str, found: Statistics) -> Curves:
    series = [Series(key, colour, _shares(found.histograms[key].counts)) for key, colour in CHANNEL_COLOURS.items()]
    places = _middles(found.histograms["red"])
    return Curves(f"{name}: channel intensity", "% of images", "mean intensity of the image", places, series)


def charts(description: Description, part: Part) -> list[Chart]:
    measured = [(label(entry), colour, found) for colour, (entry, found) in enumerate(description.measured)]
    match part if measured else None:
        case "balance":
            return [chart for each in measured for chart in _balance(*each)]
        case "counts":
            return [_counts(measured)]
        case "sizes":
            return [_sizes(measured)]
        case "contrast":
            return [_contrast(measured, "global"), _contrast(measured, "local")]
        case "location":
            return [Map(f"{name}: location of objects", found.location) for name, _, found in measured]
        case "channels":
            return [_channels(name, found) for name, _, found in measured]
        case "gallery" | "samples":
            return [Gallery(name, pairs) for name, _, found in measured if (pairs := getattr(found, part))]
    return []
