"""Charts and grids of images as PDF or PNG files for a paper. Only this module imports matplotlib."""

import io
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.resources import files

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Circle, Rectangle
from PIL import Image

from reports.model import Gallery, Scene
from reports.shapes import Box, Dot, Drawing, Line, Shape, Text, shortened, text_width

DOTS_PER_INCH = 300
TILE, GAP = 110, 3
"""The width of a picture in a grid, and the space around it, in points."""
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
    shapes = [*drawing.ground, *(shape for mark in drawing.marks for shape in mark.shapes)]
    written = io.BytesIO()
    with _sheet(drawing.width, drawing.height, caption, written, kind) as axes:
        for shape in shapes:
            _draw(axes, shape)
    return written.getvalue()


def grid_file(gallery: Gallery, scenes: Sequence[Scene], caption: str, kind: str) -> bytes:
    """A line for each scene: its image, its truth, then each row's prediction and heat maps."""
    maps = {
        row: list(dict.fromkeys(n for scene in scenes for n in scene.features.get(row, ()))) for row in gallery.rows
    }
    headings = ["Image", "Truth", *(name for row in gallery.rows for name in (row, *maps[row]))]
    heights = [TILE * scene.size[1] / scene.size[0] for scene in scenes]
    written, top = io.BytesIO(), 16.0
    with _sheet((TILE + GAP) * len(headings), top + sum(heights) + GAP * len(scenes), caption, written, kind) as axes:
        for place, heading in enumerate(map(shortened, headings)):
            size = min(10, 10 * TILE / max(1, text_width(heading, 10)))
            _draw(axes, Text((TILE + GAP) * place + TILE / 2, 7, heading, "middle", "ink", size))
        for scene, height in zip(scenes, heights, strict=True):
            layers = [(scene.image, 1.0), (scene.truth, 1.0)]
            for row in gallery.rows:
                layers.append((scene.predictions.get(row, b""), 1))
                layers += [(scene.features.get(row, {}).get(name, b""), 0.8) for name in maps[row]]
            for place, (layer, opacity) in enumerate(layers):
                left = (TILE + GAP) * place
                if layer:
                    extent = (left, left + TILE, top + height, top)
                    axes.imshow(_over(scene.image, layer, opacity), extent=extent, interpolation="none", aspect="auto")
                else:
                    _draw(axes, Text(left + TILE / 2, top + height / 2, "no picture", "middle", size=9))
            top += height + GAP
    return written.getvalue()


def _over(image: bytes, layer: bytes, opacity: float) -> Image.Image:
    below, above = (Image.open(io.BytesIO(each)).convert("RGBA") for each in (image, layer))
    both = Image.alpha_composite(below, above.resize(below.size, Image.Resampling.BILINEAR))
    return Image.blend(below, both, opacity).convert("RGB")


@contextmanager
def _sheet(width: float, height: float, caption: str, file: io.BytesIO, kind: str) -> Iterator[Axes]:
    """Axes in points from the top left, saved at the end. The same content gives the same bytes."""
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        width, height = max(width, text_width(caption, 10) + 8), height + 16 * bool(caption)
        figure = Figure(figsize=(width / 72, height / 72))
        axes = figure.add_axes((0, 0, 1, 1))
        axes.set_axis_off()
        yield axes
        _draw(axes, Text(4, height - 8, caption, colour="caution", size=10))
        axes.set(xlim=(0, width), ylim=(height, 0))
        figure.savefig(file, format=kind, dpi=DOTS_PER_INCH, metadata={"CreationDate": None})


def _draw(axes: Axes, shape: Shape) -> None:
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
