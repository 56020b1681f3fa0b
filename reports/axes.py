"""Scales with round ticks, and the frame of a chart."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from reports.numbers import MINUS
from reports.shapes import Line, Shape, Text


@dataclass(frozen=True)
class Scale:
    """Maps the values from `low` to `high` onto the places from `start` to `end`."""

    low: float
    high: float
    start: float
    end: float
    ticks: Sequence[float]
    logarithmic: bool = False

    def __call__(self, value: float) -> float:
        low, high, value = (math.log(each) if self.logarithmic else each for each in (self.low, self.high, value))
        return self.start + (self.end - self.start) * (value - low) / (high - low)

    @property
    def labels(self) -> list[tuple[float, str]]:
        """Each tick's place and text."""
        thousands = max(map(abs, self.ticks), default=0) >= 10_000 and not self.logarithmic
        texts = (f"{tick / 1000:.12g}k" if thousands and tick else f"{tick:.12g}" for tick in self.ticks)
        return [(self(tick), text.replace("-", MINUS)) for tick, text in zip(self.ticks, texts, strict=True)]


def linear(values: Iterable[float], start: float, end: float, margin: float = 0.08, whole: bool = False) -> Scale:
    """`margin` is a share of the range. It never takes values that are not negative below zero."""
    values = list(values)
    least, most = min(values), max(values)
    room = (most - least) * margin if most - least > 1e-9 * max(1, abs(most)) else max(abs(most) * 0.1, 1)
    low, high = least - room if least < 0 else max(0, least - room), most + room
    power = 10.0 ** math.floor(math.log10((high - low) / 7))
    step = max(next(power * each for each in (1, 2, 5, 10) if (high - low) / (power * each) <= 7), whole)
    ticks = [round(count * step, 12) for count in range(math.ceil(low / step), math.floor(high / step + 1e-9) + 1)]
    return Scale(low, high, start, end, ticks)


def fitting(values: Iterable[float], start: float, end: float) -> Scale:
    """Logarithmic where the values are positive and span more than a factor of 20."""
    values = list(values)
    least, most = min(values), max(values)
    if least <= 0 or most <= 20 * least:
        return linear(values, start, end)
    room = (most / least) ** 0.06
    low, high = least / room, most * room
    powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
    leads = (1, 3) if high < 3000 * low else (1,)
    ticks = [float(f"{lead}e{power}") for power in powers[:: 1 + len(powers) // 8] for lead in leads]
    return Scale(low, high, start, end, [tick for tick in ticks if low <= tick <= high], logarithmic=True)


def horizontal_axis(x: Scale, at: float, title: str) -> list[Shape]:
    return [
        Line([(x.start, at), (x.end, at)], "strong-rule"),
        *(Line([(place, at), (place, at + 4)], "strong-rule") for place, _ in x.labels),
        *(Text(place, at + 14, text, "middle", size=11) for place, text in x.labels),
        Text((x.start + x.end) / 2, at + 31, title + " (log scale)" * x.logarithmic, "middle"),
    ]


def frame(x: Scale, y: Scale, x_title: str, y_title: str) -> list[Shape]:
    """It needs 22 points above the scales, 40 below and 44 to their left."""
    return [
        *(Line([(x.start, place), (x.end, place)]) for place, _ in y.labels),
        *(Text(x.start - 7, place, text, "end", size=11) for place, text in y.labels),
        Text(4, y.end - 15, y_title + " (log scale)" * y.logarithmic),
        *horizontal_axis(x, y.start, x_title),
    ]
