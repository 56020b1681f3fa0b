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
from reports.comparison import main_metrics
from reports.numbers import heading, number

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
    reference = (
        base.measured.get(metric) if base and base is not result and metric.startswith(("mIoU", "mAP", "AP")) else None
    )
    if value is not None and reference is not None:
        text += f" ({'+' if value >= reference else '-'}{number(metric, abs(value - reference))})"
    return text


def _show_column(table: model.Table, column: model.Column) -> None:
    results = {row.label: row.results[column.label] for row in table.rows if column.label in row.results}
    metrics = main_metrics(table, column)
    bases = {row.label: results.get(row.base or table.base or "") for row in table.rows}
    published = [metric for metric in metrics if any(metric in each.published for each in results.values())]
    rows = [
        [label, each.status]
        + [_measured(metric, each, bases[label]) for metric in metrics]
        + [number(metric, each.published.get(metric)) for metric in published]
        for label, each in results.items()
    ]
    headings = [f"measured\n{heading(metric)}" for metric in metrics] + [
        f"published\n{heading(metric)}" for metric in published
    ]
    if metrics:
        show(f"{table.title} [{column.label}]", ["", "", *headings], rows, text_columns=2)
    for label, each in results.items():
        if each.published_components:
            parts = [
                [name, number("params", each.components.get(name)), number("params", count)]
                for name, count in each.published_components.items()
            ]
            show(f"{table.title} [{label}]", ["", "measured (M)", "published (M)"], parts)
    if column.data:
        stdout.print(f"Data: {column.data}", soft_wrap=True)
    compared = {label: each for label, each in results.items() if each.published or each.published_components}
    measured = [label for label, each in compared.items() if each.measured]
    differences = []
    for text in dict.fromkeys(text for each in compared.values() for text in each.differences):
        labels = [label for label, each in compared.items() if text in each.differences]
        differences.append(text if labels == measured else f"{text} ({some(labels, 3)})")
    if differences:
        stdout.print(f"Not comparable with the published numbers: {'; '.join(differences)}", soft_wrap=True)


def show_tables(report: model.Report) -> None:
    for table in report.tables:
        for column in table.columns:
            _show_column(table, column)
        for note in dict.fromkeys(row.note for row in table.rows if row.note):
            stdout.print(f"{', '.join(row.label for row in table.rows if row.note == note)}: {note}", soft_wrap=True)
        for note in table.notes:
            stdout.print(f"Note: {note}", soft_wrap=True)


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


def show_problems(report: model.Report) -> None:
    """Each cause once, with the rows that it stops."""
    stopped: dict[tuple[str, str], dict[str, None]] = defaultdict(dict)
    for row in (row for table in report.tables for row in table.rows):
        for result in row.results.values():
            causes = {"blocked": result.message.splitlines(), "failed": [result.message]}.get(result.status, [])
            for cause in causes:
                stopped[result.status, cause][row.label] = None
    for (status, cause), labels in stopped.items():
        show_problem(status, list(labels), cause)


def show_problem(status: str, labels: Sequence[str], cause: str) -> None:
    style = "bold red" if status == "failed" else "bold yellow"
    stderr.print(f"\n{status.capitalize()}: {some(list(labels), 3)}", style=style)
    stderr.print(f"  {cause[:1].upper() if cause.startswith('the') else cause[:1]}{cause[1:]}")
