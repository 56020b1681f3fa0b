"""Builds small reports, and reads the rendered page as a reader would."""

import io
import json
from html.parser import HTMLParser
from xml.etree.ElementTree import TreeBuilder

from PIL import Image

from reports.model import Claim, Column, Curves, Gallery, Interval, Pairing, Remark, Report, Result, Row, Scene, Table
from reports.page import render

HOSTILE = ["<script>", "=1+1", "a_b & 5%", "</script><img src=x onerror=alert(1)>"]


class _Parser(HTMLParser):
    def __init__(self):
        super().__init__()
        self.builder = TreeBuilder()

    def handle_starttag(self, tag, attrs):
        self.builder.start(tag, {name: value or "" for name, value in attrs})
        if tag in ("meta", "link", "input"):
            self.builder.end(tag)

    def handle_endtag(self, tag):
        assert self.builder.end(tag).tag == tag, f"</{tag}> closes another element"

    def handle_data(self, data):
        self.builder.data(data)


def parse(html):
    parser = _Parser()
    parser.feed(html)
    return parser.builder.close()


def page(*tables, preset="paper"):
    return parse(render(Report("A report", preset, "harness run suite.yaml", list(tables))))


def select(element, selector):
    """Descendants by a path of `tag`, `.class` or `tag.class`."""
    found = [element]
    for step in selector.split():
        tag, _, name = step.partition(".")
        inside = [child for parent in found for child in parent.iter(tag or None) if child is not parent]
        found = [child for child in inside if not name or name in child.get("class", "").split()]
    return found


def text(element):
    return " ".join("".join(element.itertext()).split())


def texts(element, selector):
    return [text(found) for found in select(element, selector)]


def lines(element, selector):
    return [[text(cell) for cell in line] for line in select(element, f"{selector} tr")]


def cells(element, selector="table.main"):
    """A grid's text by (row, dataset, metric, kind), found from the headings above each cell."""
    (grid,) = select(element, selector)
    levels = [
        [
            (next(heading.itertext())).strip()
            for heading in line
            if "rowspan" not in heading.attrib
            for _ in range(int(heading.get("colspan", 1)))
        ]
        for line in select(grid, "thead tr")
    ]
    return {
        (line[0].text.strip(), *headings): text(cell)
        for line in select(grid, "tbody tr")
        for cell, *headings in zip([cell for cell in line[1:] if cell.get("class") != "about"], *levels, strict=True)
    }


def done(published=None, measured=None, **fields):
    return Result("done", published or {}, measured or {}, **fields)


def row(label, *results, **fields):
    """Its results fall under SUIM, then DUT."""
    return Row(label, "method", dict(zip(["SUIM", "DUT"], results, strict=False)), **fields)


def table(*rows, metrics=("mIoU",), columns=None, title="A table", **fields):
    columns = columns or [Column(label) for label in dict.fromkeys(label for each in rows for label in each.results)]
    return Table(title, "A paper, Table 1", list(metrics), columns, list(rows), **fields)


def album(document):
    """The data of the viewer."""
    return json.loads(document.find(".//*[@id='album']").text)


def picture(colour):
    Image.new("RGBA"[: len(colour)], (32, 24), colour).save(written := io.BytesIO(), "PNG")
    return written.getvalue()


def full_report(name, preset="paper", tables=2):
    """Has every part of the page, with `name` wherever a user's text can go."""
    curve, span, other = [(1, 2.0), (2, 1.0)], Interval(2, 1, 3), f"{name} 2"
    pair, group = Pairing(name, Interval(-1.0, -2, 0.5), 1), {"label": name, "images": 1, "objects": 1, "score": 1}
    result = done(
        {"mIoU": 1},
        {"mIoU": 2, "fps": 3, "gflops": 4},
        **{"intervals": {"mIoU": span}, "rank": 1, "paired": pair, "chosen": True, "left_out": name, "device": name},
        **{"differences": [name], "per_class": {name: 1}, "protocols": {name: 1}, "command": name},
        **{"components": {name: 1}, "published_components": {name: 10**6}},
        **{"details": {name: name}, "settings": {name: name}},
        curves=Curves({"loss": curve, name: curve}, {f"Score {name}": curve}),
        analysis={
            "confusion": {"classes": [name], "pixels": [[1]]},
            "pr_curves": {"recall": [0, 100], **{key: {name: [9, 1], other: [8, 2]} for key in ("AP50", "AP75")}},
            "errors": {
                "metric": "mIoU",
                "unit": "pixels",
                "kinds": [{"kind": "a", "about": "B", "count": 1, "gain": 1}],
            },
            "conditions": {"contrast": {"groups": [group]}},
            "sizes": {"groups": [group]},
        },
    )
    results = {name: result, other: result, f"{name} 3": Result("failed", message=name)}
    rows = [Row(label, name, {name: each}, {name: name}, name, 1) for label, each in results.items()]
    grey = picture((9, 9, 9))
    scene = Scene(name, (32, 24), grey, grey, {name: grey}, {name: 1}, {name: {name: grey}})
    colours = {name: "#001122", other: "#221100", "bad": "red; background: url(x.png)"}
    gallery = Gallery(
        [name, other], [scene], 1, [name], "mIoU", colours, {name: [(0, 1, 1)]}, {(name, other): [(0, 1, 1)]}
    )
    statements = {
        "claims": [Claim(name, name, name, "mIoU", name, "holds", None, name, [pair])],
        "remarks": [Remark(name, name, frozenset({(name, name, "mIoU")}))],
        "choices": [name],
        "galleries": {name: gallery},
    }
    whole = Table(name, name, ["mIoU"], [Column(name, name)], rows, name, name, [name], **statements)
    return Report(name, preset, name, [whole] * tables, name, name)
