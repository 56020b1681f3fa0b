"""Results as text: tables on stdout, problems on stderr."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Table

from harness.errors import some
from harness.progress import console as stderr
from reports import model
from reports.breakdowns import problems
from reports.comparison import headline, main_metrics, rank_text, results_of
from reports.grid import remarks_on, row_notes
from reports.numbers import COSTS, MINUS, bounds, change, heading, number, paired

stdout = Console(markup=False, highlight=False, emoji=False)
_UNLIMITED = 10_000


def show(title: str, headings: Sequence[str], rows: Iterable[Sequence[str]], text_columns: int = 1) -> None:
    """No figure is ever cut short: a table wider than the terminal runs over its edge."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for index, name in enumerate(headings):
        table.add_column(name, justify="left" if index < text_columns else "right", no_wrap=True)
    for row in rows:
        table.add_row(*row)
    stdout.print(f"\n{title}", style="bold", soft_wrap=True)
    Console(markup=False, highlight=False, emoji=False, width=_UNLIMITED).print(table)


def _measured(metric: str, result: model.Result, base: model.Result | None) -> str:
    value, spread = result.measured.get(metric), result.spread.get(metric)
    text = number(metric, value) + (f" ±{number(metric, spread)}" if spread is not None else "")
    if (
        base
        and base is not result
        and metric not in COSTS
        and (moved := change(metric, value, base.measured.get(metric)))
    ):
        text += f" ({moved})"
    return text.replace(MINUS, "-")


def _show_column(table: model.Table, column: model.Column) -> None:
    rows = results_of(table, column)
    results, metrics = {row.label: each for row, each in rows}, main_metrics(table, column)
    columns = {
        f"measured\n{heading(metric)}": [
            _measured(metric, each, results.get(row.base or table.base or "")) for row, each in rows
        ]
        for metric in metrics
    }
    for metric in metrics:
        if any(metric in each.published for each in results.values()):
            notes = (",".join(map(str, remarks_on(table, row, column, metric))) for row, _ in rows)
            columns[f"published\n{heading(metric)}"] = [
                f"[{marks}] " * bool(marks) + number(metric, each.published.get(metric))
                for marks, each in zip(notes, results.values(), strict=True)
            ]
    if metrics:
        states = ["older code" if each.stale else each.status for each in results.values()]
        lines = zip(results, states, *columns.values(), strict=True)
        show(f"{table.title} [{column.label}]", ["", "", *columns], lines, text_columns=2)
    _show_standing(table, column)
    for label, each in results.items():
        if each.published_components:
            parts = [
                [name, number("params", each.components.get(name)), number("params", count)]
                for name, count in each.published_components.items()
            ]
            show(f"{table.title} [{label}]", ["", "measured (M)", "published (M)"], parts)
    if column.data:
        stdout.print(f"Data of {column.label}: {column.data}", soft_wrap=True)
    compared = {label: each for label, each in results.items() if each.published or each.published_components}
    measured = [label for label, each in compared.items() if each.measured]
    differences = []
    for text in dict.fromkeys(text for each in compared.values() for text in each.differences):
        labels = [label for label, each in compared.items() if text in each.differences]
        differences.append(text if labels == measured else f"{text} ({some(labels, 3)})")
    if differences:
        stdout.print(f"Not comparable with the published numbers: {'; '.join(differences)}", soft_wrap=True)


def _show_standing(table: model.Table, column: model.Column) -> None:
    metric = headline(table, column)
    scored = [(row, each) for row, each in results_of(table, column) if metric in each.intervals]
    lines = [
        [
            *(rank_text(table, column, each), row.label),
            f"{number(metric, each.measured.get(metric))} {bounds(metric, each.intervals[metric])}",
            f"{paired(metric, each.paired.interval).replace(MINUS, '-')} vs {each.paired.against}"
            if each.paired
            else "",
        ]
        for row, each in sorted(scored, key=lambda pair: -pair[1].intervals[metric].value)
    ]
    if lines:
        title = f"95% intervals over {scored[0][1].intervals[metric].covers}"
        headings = ["rank", "", metric, "paired difference"] if len(lines) > 1 else ["", "", metric, ""]
        show(title + "; rows that cannot be told apart share a rank" * (len(lines) > 1), headings, lines, 4)


def _show_claims(table: model.Table) -> None:
    """Untested claims with one reason are counted, not listed."""
    reasons = Counter(claim.reason for claim in table.claims if not claim.comparisons)
    for claim in table.claims:
        if reasons[claim.reason] < 2:
            where = f" [{claim.column}]" * (len(table.columns) > 1)
            stdout.print(f"\nClaim{where}: {claim.text}", style="bold", soft_wrap=True)
            stdout.print(f"  {claim.verdict.capitalize()}. {claim.reason}", soft_wrap=True)
    for reason, count in reasons.items():
        if count > 1:
            stdout.print(f"\n{count} claims are not tested under this protocol. {reason}", soft_wrap=True)


def show_tables(report: model.Report) -> None:
    for table in report.tables:
        for column in table.columns:
            _show_column(table, column)
        for note in row_notes(table):
            stdout.print(f"{', '.join(row.label for row in table.rows if row.note == note)}: {note}", soft_wrap=True)
        for note in table.notes:
            stdout.print(f"Note: {note}", soft_wrap=True)
        for place, remark in enumerate(table.remarks, len(row_notes(table)) + 1):
            stdout.print(f"[{place}] {remark.text} ({remark.source})", soft_wrap=True)
        for problem in problems(table):
            if problem.status == "older code":
                stdout.print(f"{problem.scope}: {problem.message}", style="yellow", soft_wrap=True)
        _show_claims(table)
        for choice in table.choices:
            stdout.print(f"\n{choice}", style="bold green", soft_wrap=True)


def show_plan(report: model.Report) -> None:
    for table in report.tables:
        rows = [
            [row.label, column, row.method, result.status, result.message.replace("\n", " ")]
            for row in table.rows
            for column, result in row.results.items()
        ]
        shared = Counter(row[-1] for row in rows if row[-1])
        marks = {message: f"({index})" for index, message in enumerate(shared, 1)}
        show(
            table.title,
            ["Row", "Column", "Method", "Status", ""],
            [[*row[:-1], marks.get(row[-1], "")] for row in rows],
            5,
        )
        for message, mark in marks.items():
            stdout.print(f"{mark} {message}", soft_wrap=True)


def show_totals(statuses: Sequence[str], report: Path | None) -> None:
    counts = ", ".join(f"{count} {status}" for status, count in Counter(statuses).items())
    stdout.print(f"\n{len(statuses)} distinct job{'s' * (len(statuses) != 1)}: {counts}", soft_wrap=True)
    if report:
        stdout.print(f"Report: {report}", soft_wrap=True)


def show_problems(report: model.Report, unfinished: bool = False) -> None:
    """Each cause once, with the rows that it stops. With `unfinished`, also why a row has no stored result."""
    stopped: dict[tuple[str, str], dict[str, None]] = defaultdict(dict)
    for row in (row for table in report.tables for row in table.rows):
        for result in row.results.values():
            causes = {"blocked": result.message.splitlines(), "failed": [result.message]}.get(result.status, [])
            for cause in causes:
                stopped[result.status, cause][row.label] = None
            for cause in result.message.splitlines() if unfinished and result.status == "planned" else ():
                stopped["no result", cause][row.label] = None
    for (status, cause), labels in stopped.items():
        show_problem(status, list(labels), cause)


def show_problem(status: str, labels: Sequence[str], cause: str) -> None:
    style = "bold red" if status == "failed" else "bold yellow"
    stderr.print(f"\n{status.capitalize()}: {some(list(labels), 3)}", style=style)
    stderr.print(f"  {cause[:1].upper() if cause.startswith('the') else cause[:1]}{cause[1:]}")
