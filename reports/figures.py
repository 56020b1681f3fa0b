"""A report's charts and grids of images, as the files that a paper would include."""

import io
import re
from collections.abc import Iterator, Sequence

from PIL import Image

from reports.charts import column_charts
from reports.comparison import cautions, results_of
from reports.export import chart_file
from reports.model import Gallery, Report, Scene
from reports.shapes import Drawing, Picture, Shape, Text, shortened, text_width

TILE, GAP = 110, 3
"""The width of a picture in a grid, and the space between two, in points."""


def figure_files(report: Report, kind: str, images: Sequence[str] = ()) -> Iterator[tuple[str, bytes]]:
    """Each with its name. Without `images`, a grid takes the evenly spaced ones, which favour no row."""
    taken: set[str] = set()

    def name(*words: str) -> str:
        stem = re.sub(r"[\W_]+", "-", " ".join(words).lower()).strip("-").encode()[:120].decode(errors="ignore")
        free = next(
            each for count in range(1, len(taken) + 2) if (each := stem + f"-{count}" * (count > 1)) not in taken
        )
        taken.add(free)
        return f"{free}.{kind}"

    for place, table in enumerate(report.tables, 1):
        for column in table.columns:
            start = [str(place)] * (len(report.tables) > 1) + [column.label]
            said = cautions(column, report.preset) + ["older code"] * any(
                each.stale for _, each in results_of(table, column)
            )
            for chart in (chart for charts in column_charts(table, column, report.preset).values() for chart in charts):
                caption = ", ".join(filter(None, [chart.caveat, *([] if chart.published else said)]))
                yield name(*start, chart.title, chart.variant), chart_file(chart.drawing, caption, kind)
            if gallery := table.galleries.get(column.label):
                by_name = {scene.name: scene for scene in gallery.scenes}
                scenes = [by_name[each] for each in images or gallery.spaced if each in by_name]
                if scenes:
                    yield name(*start, "images"), chart_file(image_grid(gallery, scenes), ", ".join(said), kind)


def image_grid(gallery: Gallery, scenes: Sequence[Scene]) -> Drawing:
    """A line for each scene: its image, its truth, then each row's prediction and heat maps."""
    maps = {row: dict.fromkeys(name for each in scenes for name in each.features.get(row, ())) for row in gallery.rows}
    headings = ["Image", "Truth", *(shortened(name) for row in gallery.rows for name in (row, *maps[row]))]
    shapes: list[Shape] = [
        Text((TILE + GAP) * place + TILE / 2, 7, text, "middle", "ink", 10 * TILE / max(TILE, text_width(text, 10)))
        for place, text in enumerate(headings)
    ]
    top = 16.0
    for scene in scenes:
        layers, height = [(scene.image, 1.0), (scene.truth, 1.0)], TILE * scene.size[1] / scene.size[0]
        for row in gallery.rows:
            layers.append((scene.predictions.get(row, b""), 1))
            layers += [(scene.features.get(row, {}).get(name, b""), 0.8) for name in maps[row]]
        for place, (layer, opacity) in enumerate(layers):
            left = (TILE + GAP) * place
            if layer:
                shapes.append(Picture(left, top, TILE, height, _over(scene.image, layer, opacity)))
            else:
                shapes.append(Text(left + TILE / 2, top + height / 2, "not stored", "middle", size=9))
        top += height + GAP
    return Drawing((TILE + GAP) * len(headings) - GAP, top, shapes)


def _over(image: bytes, layer: bytes, opacity: float) -> bytes:
    below, above = (Image.open(io.BytesIO(each)).convert("RGBA") for each in (image, layer))
    both = Image.alpha_composite(below, above.resize(below.size, Image.Resampling.BILINEAR))
    Image.blend(below, both, opacity).save(written := io.BytesIO(), "PNG", compress_level=1)
    return written.getvalue()
