"""Builds small reports, and reads the rendered page as a reader would."""

from html.parser import HTMLParser
from xml.etree.ElementTree import TreeBuilder

from reports.model import Column, Report, Result, Row, Table
from reports.page import render


class _Parser(HTMLParser):
    def __init__(self):
        super().__init__()
        self.builder = TreeBuilder()

    def handle_starttag(self, tag, attrs):
        self.builder.start(tag, {name: value or "" for name, value in attrs})
        if tag in ("meta", "link"):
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
