"""What Markdown and LaTeX share: a table's cells as text with their marks, and its notes in words."""

from dataclasses import dataclass
from itertools import groupby

from reports import breakdowns, grid
from reports.comparison import cautions, differences, timed_on
from reports.model import Table
from reports.numbers import number

KINDS = {"published": "Published", "measured": "Measured", "difference": "Δ", "rank": "Rank"}


@dataclass(frozen=True)
class Entry:
    text: str
    marks: str = ""
    """The notes that it points to."""
    aside: str = ""
    """Set smaller: its spread, interval and change."""


@dataclass(frozen=True)
class Flat:
    about: list[str]
    groups: list[grid.Group]
    rows: list[list[Entry]]
    """Each has its label, its descriptive cells, then its numbers."""
    notes: list[tuple[str, str]]
    """Each after its mark, if it has one."""


def flatten(table: Table, preset: str) -> Flat:
    found = differences(table, preset)
    main, about, row_notes = grid.main_grid(table, preset, found), grid.about_headings(table), grid.row_notes(table)
    stacks = [stack for group in main.groups for stack in group.stacks]
    rows = [
        [
            Entry(row.label, str(row_notes.index(row.note) + 1) if row.note else ""),
            *(Entry(row.about.get(title, "")) for title in about),
            *(_entry(stack.cells[index], kind) for stack in stacks for kind in stack.kinds),
        ]
        for index, row in enumerate(table.rows)
    ]
    numbered = [*row_notes, *(f"{each.text} ({each.source})" for each in table.remarks)]
    notes = [
        *(("", text) for text in _key(table, main, preset)),
        *(
            (mark, f"{scope}: not comparable with the published numbers ({'; '.join(each.text for each in its)}).")
            for (mark, scope), its in groupby(found, lambda each: (each.mark, each.scope))
        ),
        *(("", f"{each.scope}: {each.message}") for each in breakdowns.problems(table) if each.status == "older code"),
        *(("", text) for text in (*table.choices, *table.notes)),
        *((str(number), text) for number, text in enumerate(numbered, 1)),
    ]
    return Flat(about, main.groups, rows, notes)


def kind_heading(stack: grid.Stack, kind: str) -> Entry:
    return Entry(KINDS[kind], ",".join(map(str, stack.remarks)) if kind == "published" else "")


def component_lines(parts: list[breakdowns.Component]) -> list[list[str]]:
    """The first line holds the headings."""
    lines = [[each.name, number("params", each.published), number("params", each.measured)] for each in parts]
    return [["Component", "Published (M)", "Measured (M)"], *lines]


def _entry(cell: grid.Cell, kind: str) -> Entry:
    if kind == "published":
        change = cell.published_change and f"({cell.published_change})"
        return Entry(cell.published, ",".join(map(str, cell.remarks)), change)
    if kind == "measured":
        asides = cell.spread and f"± {cell.spread}", cell.interval, cell.measured_change and f"({cell.measured_change})"
        return Entry(cell.measured, ",".join(cell.marks), " ".join(filter(None, asides)))
    return Entry(cell.rank if kind == "rank" else "n/c" if cell.withheld else cell.difference)


def _key(table: Table, main: grid.Grid, preset: str) -> list[str]:
    seeds, noise = " or ".join(map(str, grid.seed_counts(table))), " or ".join(grid.noise_sources(table))
    devices = " or ".join(sorted({device for column in table.columns for device in timed_on(table, column)}))
    sentences = {
        f"Published numbers: {table.source.rstrip('.')}.": table.source,
        f"Brackets: 95% bootstrap interval over {noise}.": main.has("interval"),
        f"±: standard deviation over {seeds} seeds.": main.has("spread"),
        "Rows that cannot be told apart share a rank (=).": main.has("rank"),
        "Δ: measured minus published.": main.has("difference"),
        "n/c: not comparable.": main.has("difference") and main.has("withheld"),
        "Parentheses: change against the base row.": main.has("published_change") or main.has("measured_change"),
        f"FPS cannot be ranked across devices; ours is on {devices}.": devices and "fps" in main.metrics,
    }
    key = " ".join(text for text, needed in sentences.items() if needed)
    data = [
        f"{each.label}: {'; '.join(said)}."
        for each in table.columns
        if (said := [*filter(None, [each.data]), *cautions(each, preset)])
    ]
    return [*filter(None, [key]), *data]
