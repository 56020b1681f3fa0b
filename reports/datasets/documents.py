"""The tables of a description as Markdown, LaTeX and CSV."""

from collections.abc import Iterator
from itertools import pairwise

from reports.datasets.measures import MEASURES, TITLES
from reports.datasets.model import DatasetReport, Description, Entry, Statistics
from reports.datasets.sheets import Sheet, caveats, remarks, sheets
from reports.text import csv_text, latex, markdown


def titled_sheets(description: Description) -> Iterator[tuple[str, Sheet]]:
    for part in description.parts:
        for sheet in sheets(description, part):
            yield (f"{TITLES[part]}: {sheet.title}" if sheet.title else TITLES[part]), sheet


def _footer(description: Description) -> list[str]:
    source = [f"Published numbers: {description.source}"] if description.source else []
    return source + [f"{heading}: {text}" for heading, text in caveats(description) + remarks(description)]


def _as_markdown(report: DatasetReport) -> str:
    blocks = []
    for description in report.descriptions:
        blocks.append(f"## {markdown(description.title)}")
        for title, sheet in titled_sheets(description):
            rule = [":--", *(":--" if heading.kind == "about" else "--:" for heading in sheet.headings)]
            lines = [map(markdown, sheet.titles()), rule, *(map(markdown, row) for row in sheet.rows)]
            blocks += [f"### {markdown(title)}", "\n".join(f"| {' | '.join(line)} |" for line in lines)]
        blocks += map(markdown, _footer(description))
    return "\n\n".join(blocks) + "\n"


def _as_latex(report: DatasetReport) -> str:
    """Needs booktabs. The tables do not float, since LaTeX holds few floats at once."""
    lines = []
    for description in report.descriptions:
        lines.append(rf"\subsection*{{{latex(description.title)}}}")
        for title, sheet in titled_sheets(description):
            align = "".join("l" if heading.kind == "about" else "r" for heading in sheet.headings)
            stacked = (r"\\".join(map(latex, each.split("\n"))) for each in sheet.titles(12))
            lines += [
                rf"\begin{{center}}\small {latex(title)}\par\nopagebreak\smallskip",
                rf"\begin{{tabular}}{{l{align}}}\toprule",
                " & ".join(rf"\shortstack{{{each}}}" for each in stacked) + r" \\ \midrule",
                *(" & ".join(map(latex, row)) + r" \\" for row in sheet.rows),
                r"\bottomrule\end{tabular}\end{center}",
            ]
        lines += [rf"{{\footnotesize\noindent {latex(text)}\par}}" for text in _footer(description)]
    return "\n".join(lines) + "\n"


def _counted(found: Statistics) -> Iterator[tuple[str, object, float | None]]:
    """The numbers behind the charts: measure, class or bin, value."""
    for each in found.classes:
        yield from ((f"class_{key}", each.name, getattr(each, key)) for key in ("objects", "images", "pixels"))
    yield from (("images_by_objects", objects, images) for objects, images in enumerate(found.images_by_objects))
    for name, histogram in found.histograms.items():
        for (low, high), count in zip(pairwise(histogram.edges), histogram.counts, strict=True):
            yield f"{name}_histogram", f"{low:g} to {high:g}", count


def _csv_lines(entry: Entry) -> Iterator[list[object]]:
    found = entry.statistics
    measured, differences = (found.summary, "; ".join(found.departures)) if found else ({}, "")
    for key in MEASURES:
        if key in measured or key in entry.published:
            yield [key, None, measured.get(key), entry.published.get(key), differences]
    yield from ([*line, None, differences] for line in (_counted(found) if found else ()))


def _as_csv(report: DatasetReport) -> str:
    lines = [
        [description.title, entry.label, *line]
        for description in report.descriptions
        for entry in description.entries
        for line in _csv_lines(entry)
    ]
    return csv_text([["table", "dataset", "measure", "of", "measured", "published", "differences"], *lines])


WRITERS = {"markdown": _as_markdown, "latex": _as_latex, "csv": _as_csv}
