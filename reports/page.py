"""A report as one HTML document that needs no other file, no network and no script."""

from collections import Counter
from dataclasses import dataclass
from itertools import count

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from reports import breakdowns, charts, comparison, drawing, grid, numbers, pictures
from reports.model import Column, Report, Table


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
    sweeps: list[tuple[Column, list[charts.Chart]]]
    curves: list[tuple[Column, list[charts.Chart]]]
    scenes: list[tuple[Column, list[pictures.Scene]]]


def render(report: Report) -> str:
    album = pictures.Album()
    sections = [_section(f"table-{place}", table, report.preset, album) for place, table in enumerate(report.tables, 1)]
    columns = [column for table in report.tables for column in table.columns]
    return (
        _environment(report)
        .get_template("page.html")
        .render(
            sections=sections,
            pictures=album.pictures,
            generated=[column for column in columns if column.generated],
            all_generated=all(column.generated for column in columns),
        )
    )


def _section(name: str, table: Table, preset: str, album: pictures.Album) -> Section:
    differences = comparison.differences(table, preset)
    return Section(
        id=name,
        table=table,
        about=list(dict.fromkeys(heading for row in table.rows for heading in row.about)),
        row_notes=list(dict.fromkeys(row.note for row in table.rows if row.note)),
        differences=differences,
        main=grid.main_grid(table, preset, differences),
        further=grid.further_grid(table, preset, differences),
        problems=breakdowns.problems(table),
        components=breakdowns.component_tables(table),
        per_class=breakdowns.per_class(table),
        protocols=breakdowns.protocols(table),
        sweeps=[(column, found) for column in table.columns if (found := charts.sweep_charts(table, column, preset))],
        curves=[(column, found) for column in table.columns if (found := charts.training_charts(table, column))],
        scenes=[(column, shown) for column in table.columns if (shown := pictures.scenes(table, column, album))],
    )


def _tally(tables: list[Table]) -> dict[str, int]:
    """How many results are in each state, in the reader's words."""
    results = [result for table in tables for *_, result in comparison.cells_of(table)]
    states = Counter(result.status for result in results)
    counts = {
        "measured": states["done"] + states["cached"],
        "failed": states["failed"],
        "blocked": states["blocked"],
        "not run": states["planned"],
    }
    return {state: total for state, total in counts.items() if total}


def _environment(report: Report) -> Environment:
    environment = Environment(
        loader=PackageLoader("reports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    serial = count()
    environment.globals.update(
        report=report,
        heading=numbers.heading,
        number=numbers.number,
        change=numbers.change,
        cells_of=comparison.cells_of,
        row_name=comparison.row_name,
        base_of=grid.base_of,
        is_base=grid.is_base,
        seed_counts=grid.seed_counts,
        sparkline=charts.sparkline,
        legend=pictures.legend,
        tally=_tally,
        draw=lambda chart: Markup(drawing.svg(chart, f"chart-{next(serial)}")),
    )
    return environment
