"""Lays out the kinds of chart that only datasets have."""

import io
from base64 import b64decode
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from PIL import Image

from reports.axes import frame, linear
from reports.datasets.model import Pair
from reports.plots import BOTTOM, LEFT, TOP, WIDTH
from reports.shapes import Box, Dot, Drawing, Line, Mark, Picture, Shape, Text, shortened, text_width

_LEGEND, _LEGEND_PITCH = BOTTOM + 54, 18
_RAMP = [(8, 24, 48), (16, 78, 122), (14, 149, 168), (126, 208, 160), (252, 240, 170)]
"""From few to many. It grows lighter all the way, so that it reads in grey print."""


@dataclass(frozen=True)
class Counts:
    label: str
    colour: str
    values: Sequence[float]
    printed: Sequence[str]


def _legend(place: int, counts: Counts) -> list[Shape]:
    line = _LEGEND + _LEGEND_PITCH * place
    return [Box(4, line - 6, 12, 12, counts.colour), Text(22, line, shortened(counts.label, 60), colour="ink")]


def _framed(ground: list[Shape], marks: list[Mark]) -> Drawing:
    return Drawing(WIDTH, _LEGEND + _LEGEND_PITCH * len(marks) - 7, ground, marks)


def level_bars(names: Sequence[str], counts: Counts) -> Drawing:
    """A bar for each name, top down."""
    labels, pitch = [shortened(name, 24) for name in names], 25
    left = 14 + max(map(text_width, labels))
    scale = (WIDTH - left - 10 - max(text_width(text, 11) for text in counts.printed)) / (max(counts.values) or 1)
    marks = []
    for index, (name, label, value, text) in enumerate(zip(names, labels, counts.values, counts.printed, strict=True)):
        y = 14 + pitch * index
        shapes: list[Shape] = [
            Text(left - 9, y, label, "end", "ink"),
            Box(left, y - 8, scale * value, 16, counts.colour),
            Text(left + scale * value + 6, y, text, size=11),
        ]
        marks.append(Mark(f"{name}: {text}", shapes))
    return Drawing(WIDTH, pitch * len(names) + 4, [], marks)


def upright_bars(steps: Sequence[str], series: Sequence[Counts], x_title: str, y_title: str) -> Drawing:
    """At each step, a bar for each series. Numbers stand on the bars where all of them fit."""
    x = replace(linear([0, len(steps)], LEFT, WIDTH - 6, margin=0), ticks=[])
    y = linear([0, *(value for each in series for value in each.values)], BOTTOM, TOP, margin=0.1, whole=True)
    width = 0.82 * (x(1) - x(0)) / len(series)
    numbered = all(text_width(text, 10) <= width + 4 for each in series for text in each.printed)
    ground = frame(x, y, x_title, y_title)
    ground += [Text(x(index + 0.5), BOTTOM + 14, step, "middle", size=11) for index, step in enumerate(steps)]
    marks = []
    for place, each in enumerate(series):
        shapes = _legend(place, each)
        for index, (value, text) in enumerate(zip(each.values, each.printed, strict=True)):
            left = x(index + 0.09) + place * width
            shapes.append(Box(left, y(value), width - 1, BOTTOM - y(value), each.colour))
            shapes += [Text(left + width / 2, y(value) - 8, text, "middle", "ink", 10)] * numbered
        lines = (f"{step}: {text}" for step, text in zip(steps, each.printed, strict=True))
        marks.append(Mark("\n".join([each.label, *lines]), shapes))
    return _framed(ground, marks)


def curves(edges: Sequence[float], series: Sequence[Counts], x_title: str, y_title: str) -> Drawing:
    """Histograms as lines through the middle of each bin, on an axis that spans all bins."""
    x = linear(edges, LEFT, WIDTH - 14, margin=0)
    y = linear([0, *(value for each in series for value in each.values)], BOTTOM, TOP)
    places, marks = [x((low + high) / 2) for low, high in pairwise(edges)], []
    for index, each in enumerate(series):
        points = list(zip(places, map(y, each.values), strict=True))
        dots = [Dot(*point, each.colour, 2.2) for point in points]
        marks.append(Mark(each.label, [Line(points, each.colour, 2), *dots, *_legend(index, each)]))
    return _framed(frame(x, y, x_title, y_title), marks)


def _shaded(shares: np.ndarray) -> bytes:
    stops = np.linspace(0, 1, len(_RAMP))
    colours = np.stack([np.interp(shares, stops, channel) for channel in zip(*_RAMP, strict=True)], axis=-1)
    file = io.BytesIO()
    Image.fromarray(colours.round().astype(np.uint8)).save(file, format="PNG")
    return file.getvalue()


def heat_map(cells: Sequence[Sequence[float]], title: str) -> Drawing:
    """The frame of an image, and a scale from 0 to the highest cell."""
    values, width, top, bottom = np.array(cells), 368, 24, 300
    scale = linear([0, values.max() or 1], bottom, top, margin=0)
    ground: list[Shape] = [
        Picture(4, top, width, bottom - top, _shaded(values / scale.high)),
        Picture(width + 16, top, 12, bottom - top, _shaded(np.linspace(1, 0, 128)[:, None])),
        *(Text(width + 34, place, text, size=11) for place, text in scale.labels),
        Text(4, 10, title),
    ]
    return Drawing(WIDTH, bottom + 8, ground)


def contact_sheet(pairs: Sequence[Pair]) -> Drawing:
    """Three pairs to a line, which they fill at one height."""
    across, width, gap, top = 3, 720, 4, 0.0
    shapes: list[Shape] = []
    for start in range(0, len(pairs), across):
        line, left = pairs[start : start + across], 0.0
        aspects = [pair.width / pair.height for pair in line]
        height = (width - gap * (across - 1)) / (2 * across * sum(aspects) / len(line))
        for pair, aspect in zip(line, aspects, strict=True):
            for content in (pair.image, pair.mask):
                shapes.append(Picture(left, top, aspect * height, height, b64decode(content)))
                left += aspect * height
            left += gap
        top += height + gap
    return Drawing(width, top - gap, shapes)
