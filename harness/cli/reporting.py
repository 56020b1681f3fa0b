"""Building and writing the report of a command."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from harness.engine.gallery import make_gallery
from harness.engine.outcome import Outcome
from harness.engine.results import by_column, by_table, report_table
from harness.files import atomic, digest
from harness.settings import keys_of
from harness.suite.load import Suite
from harness.suite.plan import Cell, Request
from reports.model import Report

CommandLine = Callable[[Sequence[str], Request], str]


def build_report(
    suite: Suite,
    request: Request,
    cells: Sequence[Cell],
    outcomes: Mapping[str, Outcome],
    words: Sequence[str],
    command_line: CommandLine,
    images: Sequence[str] = (),
) -> Report:
    """`words` are the command that runs the suite, and its argument. `images` are sure to be in the viewer."""
    groups, tables = by_table(cells), []
    galleries = sum(len(by_column(its)) for its in groups)
    for its in groups:
        table = report_table(its, outcomes, partial(_repeat, partial(command_line, words), request))
        for label, column in by_column(its).items() if not request.dry_run else ():
            firsts = {cell.label: outcomes[cell.jobs[0].id] for cell in column}
            if gallery := make_gallery(firsts, galleries, images):
                table.galleries[label] = gallery
        tables.append(table)
    usual = Request()
    selection = replace(request, **{key: getattr(usual, key) for key in ("device", "devices_per_job", "site", "on")})
    exports = (command_line(["report", *words[1:]], replace(selection, only=only)) for only in (request.only, ()))
    return Report(suite.title, request.preset, command_line(words, request), tables, next(exports), next(exports))


def _repeat(command: Callable[[Request], str], request: Request, cell: Cell) -> str:
    valid = keys_of(cell.jobs[0].settings.method)
    changes = {key: change for key, change in request.changes.items() if key in valid}
    only = [cell.label, *([cell.column.label] if len(cell.table.columns) > 1 else [])]
    return command(replace(request, only=only, changes=changes))


def report_path(suite: Suite, request: Request) -> Path:
    """Commands that ask for other results keep their own reports."""
    changes = {key: change.value for key, change in request.changes.items()}
    choices = [sorted(request.only), request.data, changes, request.seeds - 1]
    choices += [[request.max_gflops, request.min_fps]] if (request.max_gflops, request.min_fps) != (None, None) else []
    parts = [*suite.name.split("/"), request.preset]
    if request.cost_only:
        parts.append("cost")
    if any(choices):
        parts.append(digest(choices)[:6])
    return request.out / "reports" / f"{'-'.join(parts)}.html"


def write_text(path: Path, text: str) -> None:
    with atomic(path) as draft:
        draft.write_text(text, encoding="utf-8", errors="replace", newline="")  # Old file names may be no text.


def write_page(report: Report, path: Path, datasets_page: str | None = None) -> Path | None:
    """A page of dataset tables goes beside the report, or in its place if it has no table. Gives that page's path."""
    from reports.page import render

    beside = None
    if datasets_page:
        beside = path.with_stem(f"{path.stem}-datasets") if report.tables else path
        write_text(beside, datasets_page)
    if beside != path:
        write_text(path, render(replace(report, links={"Dataset tables and figures": beside.name} if beside else {})))
    return beside
