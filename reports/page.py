"""A report as one HTML document that needs no other file and no network."""

from collections import Counter
from dataclasses import dataclass
from importlib.resources import files

from markupsafe import Markup

from reports import breakdowns, comparison, curves, grid, numbers, shapes, viewer
from reports.charts import column_charts
from reports.model import Claim, Column, Gallery, Report, Table
from reports.templating import environment, script_source

VERDICTS = {"holds": "holds", "too close to call": "close", "contradicted": "contradicted"}
"""The class of each in the style sheet. Any other verdict is `untested`."""


@dataclass(frozen=True)
class Section:
    """All that the page shows of one table."""

    id: str
    table: Table
    about: list[str]
    """The headings of the descriptive cells."""
    row_notes: list[str]
    differences: list[comparison.Difference]
    main: grid.Grid
    further: grid.Grid
    problems: list[breakdowns.Problem]
    components: list[tuple[str, list[breakdowns.Component]]]
    per_class: list[breakdowns.Matrix]
    protocols: list[breakdowns.Matrix]
    conditions: list[breakdowns.Slices]
    sizes: list[breakdowns.Slices]
    drawn: list[tuple[Column, dict[str, list[shapes.Chart]]]]
    galleries: list[tuple[Column, Gallery, int]]
    """Each with its number on the page."""

    def charts(self, part: str) -> list[tuple[Column, list[shapes.Chart]]]:
        return [(column, found[part]) for column, found in self.drawn if found[part]]

    @property
    def claims(self) -> list[list[Claim]]:
        """The verdicts on one claim, a column each, stay together."""
        grouped: dict[tuple[str, str], list[Claim]] = {}
        for claim in self.table.claims:
            grouped.setdefault((claim.text, claim.where), []).append(claim)
        return list(grouped.values())

    @property
    def fullest(self) -> Column:
        """The first of the columns with the most measured."""
        counts = [
            sum(len(each.measured) for _, each in comparison.results_of(self.table, column))
            for column in self.table.columns
        ]
        return self.table.columns[counts.index(max(counts))]

    @property
    def tested(self) -> bool:
        return any(claim.verdict in VERDICTS or claim.comparisons for claim in self.table.claims)


def render(report: Report) -> str:
    album = viewer.Album()
    sections = [_section(f"table-{place}", table, report.preset, album) for place, table in enumerate(report.tables, 1)]
    columns = [column for table in report.tables for column in table.columns]
    script = "".join((files("reports") / "templates" / name).read_text("utf-8") for name in ("page.js", "viewer.js"))
    templates = environment()
    templates.globals.update(
        report=report,
        **{each.__name__: each for each in _HELPERS},
        VERDICTS=VERDICTS,
        COUNTED=numbers.COUNTED,
        draw=lambda chart: Markup(shapes.svg(chart.drawing, chart.title)),
    )
    return templates.get_template("page.html").render(
        sections=sections,
        album=album.data,
        script=Markup(script),
        script_source=script_source(script),
        generated=[column for column in columns if column.generated],
        all_generated=all(column.generated for column in columns),
    )


def _section(name: str, table: Table, preset: str, album: viewer.Album) -> Section:
    differences = comparison.differences(table, preset)
    shown = [(column, table.galleries[column.label]) for column in table.columns if column.label in table.galleries]
    return Section(
        id=name,
        table=table,
        about=grid.about_headings(table),
        row_notes=grid.row_notes(table),
        differences=differences,
        main=grid.main_grid(table, preset, differences),
        further=grid.further_grid(table, preset, differences),
        problems=breakdowns.problems(table),
        components=breakdowns.component_tables(table),
        per_class=breakdowns.per_class(table),
        protocols=breakdowns.protocols(table),
        conditions=breakdowns.conditions(table),
        sizes=breakdowns.sizes(table),
        drawn=[(column, column_charts(table, column, preset)) for column in table.columns],
        galleries=[(column, gallery, album.add(table, column, gallery)) for column, gallery in shown],
    )


def tally(tables: list[Table]) -> dict[str, int]:
    """How many results are in each state, in the reader's words."""
    results = [result for table in tables for *_, result in comparison.cells_of(table)]
    states = Counter(result.status for result in results)
    counts = {
        "measured": states["done"] + states["cached"],
        "by older code": sum(bool(result.stale) for result in results),
        "failed": states["failed"],
        "blocked": states["blocked"],
        "not run": states["planned"],
    }
    return {state: total for state, total in counts.items() if total}


def verdict_counts(tables: list[Table]) -> list[tuple[str, int]]:
    counts = Counter(claim.verdict for table in tables for claim in table.claims)
    return [(verdict, counts[verdict]) for verdict in dict.fromkeys([*VERDICTS, *counts]) if counts[verdict]]


_HELPERS = (
    *(numbers.heading, numbers.number, numbers.change, numbers.signed, numbers.paired, numbers.bounds),
    *(comparison.cells_of, comparison.row_name, comparison.cautions),
    *(grid.base_of, grid.is_base, grid.seed_counts, grid.noise_sources),
    *(curves.sparkline, viewer.legend, tally, verdict_counts),
)
