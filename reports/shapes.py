"""A drawing as a few kinds of shape, laid out once: inline SVG for a page, and `reports.export` for a paper.

Places are in points from the top left. A colour is the name of one in `tokens.css`.
"""

from base64 import b64encode
from dataclasses import dataclass, field
from html import escape
from typing import Literal

Points = list[tuple[float, float]]
TYPE = 12
"""The size of most text."""


@dataclass(frozen=True)
class Line:
    points: Points
    colour: str = "rule"
    width: float = 1
    dashes: tuple[float, ...] = ()


@dataclass(frozen=True)
class Dot:
    x: float
    y: float
    colour: str
    radius: float = 3.5
    hollow: bool = False


@dataclass(frozen=True)
class Box:
    x: float
    y: float
    width: float
    height: float
    colour: str
    opacity: float = 1


@dataclass(frozen=True)
class Text:
    x: float
    y: float
    """Of the middle of the line."""
    text: str
    anchor: Literal["start", "middle", "end"] = "start"
    colour: str = "soft"
    size: float = TYPE
    bold: bool = False


@dataclass(frozen=True)
class Picture:
    x: float
    y: float
    width: float
    height: float
    content: bytes
    """A PNG or JPEG file."""


Shape = Line | Dot | Box | Text | Picture


@dataclass(frozen=True)
class Mark:
    """The shapes of one row or series. Pointing at one picks them out, and shows `tip`."""

    tip: str
    shapes: list[Shape]


@dataclass(frozen=True)
class Drawing:
    width: float
    height: float
    ground: list[Shape]
    marks: list[Mark] = field(default_factory=list)


@dataclass(frozen=True)
class Chart:
    title: str
    drawing: Drawing
    note: str = ""
    """How to read it."""
    caveat: str = ""
    variant: str = ""
    """The row or class that it is of, where a page shows one at a time."""
    published: bool = False
    """It holds no measured number."""


def text_width(text: str, size: float = TYPE) -> float:
    """An estimate, on the wide side for a sans-serif face."""
    widths = (
        0.3
        if sign in "iIjlft.,:;'()[] "
        else 1
        if sign > "\u2e7f"
        else 0.73
        if sign.isupper() or sign in "mw%&@"
        else 0.57
        for sign in text
    )
    return size * sum(widths)


def shortened(text: str, most: int = 36) -> str:
    """On one line. The end stays, since it often tells a row from its neighbour."""
    text = " ".join(text.split())
    return text if len(text) <= most else f"{text[: most // 2]}…{text[-(most // 2) + 1 :]}"


def data_uri(picture: bytes) -> str:
    kind = "png" if picture.startswith(b"\x89PNG") else "jpeg"
    return f"data:image/{kind};base64,{b64encode(picture).decode()}"


def svg(drawing: Drawing, label: str) -> str:
    marks = (
        f'<g class="series"><title>{escape(mark.tip)}</title>{_elements(mark.shapes)}</g>' for mark in drawing.marks
    )
    width, height = round(drawing.width), round(drawing.height)
    return (
        f'<svg class="plot" viewBox="0 0 {width} {height}" style="--width: {width}px" '
        f'role="img" aria-label="{escape(label)}">{_elements(drawing.ground)}{"".join(marks)}</svg>'
    )


def _elements(shapes: list[Shape]) -> str:
    return "".join(map(_element, shapes))


def _element(shape: Shape) -> str:
    if isinstance(shape, Picture):
        area = f'x="{shape.x:.1f}" y="{shape.y:.1f}" width="{shape.width:.1f}" height="{shape.height:.1f}"'
        return f'<image {area} preserveAspectRatio="none" href="{data_uri(shape.content)}"/>'
    colour = f"var(--{shape.colour})"
    if isinstance(shape, Line):
        points = " ".join(f"{x:.1f},{y:.1f}" for x, y in shape.points)
        dashes = f' stroke-dasharray="{" ".join(map(str, shape.dashes))}"' if shape.dashes else ""
        return f'<polyline points="{points}" stroke="{colour}" stroke-width="{shape.width}"{dashes}/>'
    if isinstance(shape, Dot):
        paint = f'fill="var(--card)" stroke="{colour}"' if shape.hollow else f'fill="{colour}"'
        return f'<circle cx="{shape.x:.1f}" cy="{shape.y:.1f}" r="{shape.radius}" {paint}/>'
    place = f'x="{shape.x:.1f}" y="{shape.y:.1f}"'
    if isinstance(shape, Box):
        size = f'width="{shape.width:.1f}" height="{shape.height:.1f}"'
        return f'<rect {place} {size} fill="{colour}" opacity="{shape.opacity:.2f}"/>'
    style = f'text-anchor="{shape.anchor}" font-size="{shape.size}"' + ' font-weight="600"' * shape.bold
    return f'<text {place} fill="{colour}" {style}>{escape(shape.text)}</text>'
