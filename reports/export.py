"""A drawing as a PDF or PNG file for a paper. Only this module imports matplotlib."""

import io
import re
import warnings
from importlib.resources import files

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Circle, Rectangle
from PIL import Image

from reports.shapes import Box, Dot, Drawing, Line, Picture, Shape, Text, text_width

DOTS_PER_INCH = 300
_STYLE = {
    "font.sans-serif": ["Helvetica", "Arial", "Liberation Sans", "DejaVu Sans"],
    "font.family": ["sans-serif", "DejaVu Sans"],
    "pdf.fonttype": 42,  # Publishers refuse Type 3.
    "text.parse_math": False,
}
_TOKENS = (files("reports") / "templates/tokens.css").read_text(encoding="utf-8")
_LIGHT = dict(re.findall(r"--([\w-]+): (?:light-dark\()?(#\w+)", _TOKENS))


def chart_file(drawing: Drawing, caption: str, kind: str) -> bytes:
    """`kind` is `pdf` or `png`. A caption, such as `generated data`, stands under the chart."""
    width, height = max(drawing.width, text_width(caption, 10) + 8), drawing.height + 16 * bool(caption)
    shapes = [*drawing.ground, *(shape for mark in drawing.marks for shape in mark.shapes)]
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure(figsize=(width / 72, height / 72))
        axes = figure.add_axes((0, 0, 1, 1))
        axes.set_axis_off()
        for shape in (*shapes, Text(4, height - 8, caption, colour="caution", size=10)):
            _draw(axes, shape)
        axes.set(xlim=(0, width), ylim=(height, 0))
        figure.savefig(written := io.BytesIO(), format=kind, dpi=DOTS_PER_INCH, metadata={"CreationDate": None})
    return written.getvalue()


def _draw(axes: Axes, shape: Shape) -> None:
    if isinstance(shape, Picture):
        extent = (shape.x, shape.x + shape.width, shape.y + shape.height, shape.y)
        pixels = Image.open(io.BytesIO(shape.content)).convert("RGB")
        axes.imshow(pixels, extent=extent, interpolation="none", aspect="auto")
        return
    colour = _LIGHT[shape.colour]
    if isinstance(shape, Line):
        dashes = (0, [each / shape.width for each in shape.dashes]) if shape.dashes else "-"
        axes.plot(*zip(*shape.points, strict=True), color=colour, linewidth=shape.width, linestyle=dashes)
    elif isinstance(shape, Dot):
        face, edge = ("white", 1.4) if shape.hollow else (colour, 0)
        axes.add_artist(Circle((shape.x, shape.y), shape.radius, fc=face, ec=colour, linewidth=edge, zorder=2))
    elif isinstance(shape, Box):
        corner = shape.x, shape.y
        axes.add_artist(Rectangle(corner, shape.width, shape.height, fc=colour, alpha=shape.opacity, zorder=2))
    else:
        side = {"start": "left", "middle": "center", "end": "right"}[shape.anchor]
        weight, baseline = "bold" if shape.bold else "normal", shape.y + 0.35 * shape.size
        axes.text(shape.x, baseline, shape.text, ha=side, color=colour, size=shape.size, weight=weight)
