"""A report's tables, verdicts and notes as GitHub's Markdown."""

from collections.abc import Iterable, Sequence

from reports.breakdowns import component_tables, problems
from reports.comparison import cells_of, headline, row_name
from reports.flat import Entry, component_lines, flatten, kind_heading
from reports.model import Report, Table
from reports.numbers import heading, paired
from reports.text import markdown


def render(report: Report) -> str:
    blocks = [block for table in report.tables for block in _blocks(table, report.preset) if block]
    return "\n\n".join(blocks) + "\n"


def _blocks(table: Table, preset: str) -> Iterable[str]:
    flat = flatten(table, preset)
    yield f"## {markdown(table.title)}"
    if flat.groups:
        headings = [
            markdown(f"{group.column.label} {heading(stack.metric)}: ") + f" {_entry(kind_heading(stack, kind))}"
            for group in flat.groups
            for stack in group.stacks
            for kind in stack.kinds
        ]
        head = ["Method", *map(markdown, flat.about), *headings]
        yield _table([head, *(list(map(_entry, row)) for row in flat.rows)], 1 + len(flat.about))
    for name, parts in component_tables(table):
        yield markdown(f"Parameters by component: {name}")
        yield _texts(component_lines(parts), 1)
    unfinished = [
        ("", f"{each.status.capitalize()}: {each.scope}. {each.message}")
        for each in problems(table)
        if each.status != "older code"
    ]
    yield "\n".join(f"- {_raised(mark)}{' ' * bool(mark)}{markdown(text)}" for mark, text in (*flat.notes, *unfinished))
    pairs = [
        [row_name(table, row), pair.against, column.label, paired(headline(table, column), pair.interval)]
        for _, row, column, result in cells_of(table)
        if (pair := result.paired)
    ]
    if pairs:
        yield _texts([["Row", "Against", "Column", "Paired difference, 95% interval"], *pairs], 3)
    if table.claims:
        claims = [[each.text, each.column, each.verdict, each.reason] for each in table.claims]
        yield _texts([["Claim", "Column", "Verdict", "Why"], *claims], 4)


def _texts(lines: Sequence[Sequence[str]], left: int) -> str:
    return _table([list(map(markdown, line)) for line in lines], left)


def _table(lines: list[list[str]], left: int) -> str:
    """The first `left` columns are text, and the others numbers."""
    rule = ["---"] * left + ["--:"] * (len(lines[0]) - left)
    return "\n".join(f"| {' | '.join(line)} |" for line in (lines[0], rule, *lines[1:]))


def _entry(entry: Entry) -> str:
    return f"{markdown(entry.text)}{_raised(entry.marks)} {markdown(entry.aside)}".strip()


def _raised(mark: str) -> str:
    return f"<sup>{mark}</sup>" if mark else ""
