"""Running a suite for the command line: plan, execute, report, and say what is missing."""

import json
import shlex
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from typer import Exit

from harness.cli import terminal
from harness.data.catalog import OFFICIAL
from harness.engine.execute import execute
from harness.engine.prepare import NO_GPU
from harness.engine.results import json_row, report_tables
from harness.files import atomic, digest
from harness.progress import console
from harness.suite.load import Suite
from harness.suite.plan import Cell, Request, make_plan
from reports.model import Report


def command_line(words: Sequence[str], request: Request) -> str:
    """The command that makes this request."""
    flags = [] if request.preset == "paper" else ["--preset", request.preset]
    flags += [word for name in request.only for word in ("--only", name)]
    flags += [word for name, folder in request.data.items() for word in ("--data", f"{name}={folder}")]
    for key, (value, place) in request.changes.items():
        flags += ["--set", place.removeprefix("--set ") if place.startswith("--set ") else f"{key}={value}"]
    usual = Request()
    for name in ("seeds", "max_gflops", "min_fps", "device", "devices_per_job", "site", "on", "out"):
        flag = "--" + name.replace("_", "-")
        flags += [flag, str(getattr(request, name))] if getattr(request, name) != getattr(usual, name) else []
    return shlex.join(["harness", *words, *flags, *(["--cost-only"] if request.cost_only else [])])


def _advise(words: Sequence[str], request: Request, blocked: list[tuple[Cell, bool]], no_gpu: bool) -> None:
    """`blocked` has each blocked cell, and whether its data is at hand."""
    cell, has_data = min(blocked, key=lambda each: (not each[1], each[0].row != len(each[0].table.labels) - 1))
    one_row = replace(request, preset="quick", only=[cell.column.dataset, cell.jobs[0].settings.method.name])
    ways = {
        "every row, shrunken, on generated data, in minutes": replace(request, preset="smoke", data={}),
    }
    if all(has_data or each.column.dataset in OFFICIAL for each, has_data in blocked):
        ways["parameters, GFLOPs and FPS, without data or weights"] = replace(request, cost_only=True)
    if has_data and request.preset == "paper":
        ways["a first look at one method on your data"] = one_row
    if has_data and no_gpu:
        ways["all of it on the CPU, however long that takes"] = replace(request, device="cpu")
    console.print("\nThese work here:", style="bold")
    for purpose, way in ways.items():
        console.print(f"  # {purpose}\n  {command_line(words, way)}")
    if not has_data and request.preset == "paper":
        console.print("With the data, a first look takes minutes a row:", style="bold")
        console.print(f"  {command_line(words, one_row)} --data {cell.column.dataset}=FOLDER")


def _report_path(suite: Suite, request: Request) -> Path:
    """Commands that ask for other results keep their own reports."""
    changes = {key: change.value for key, change in request.changes.items()}
    choices = [sorted(request.only), request.data, changes, request.seeds - 1]
    parts = [*suite.name.split("/"), request.preset]
    if request.cost_only:
        parts.append("cost")
    if any(choices):
        parts.append(digest(choices)[:6])
    return request.out / "reports" / f"{'-'.join(parts)}.html"


def conduct(suite: Suite, request: Request, words: Sequence[str], as_json: bool) -> None:
    """`words` are the command and its argument."""
    cells = make_plan(suite, request)
    if not request.dry_run:
        request.out.mkdir(parents=True, exist_ok=True)
    try:
        outcomes = execute(cells, request)
    except KeyboardInterrupt:
        console.print("\nStopped. The same command goes on from here.")
        raise Exit(130) from None
    report = Report(suite.title, request.preset, command_line(words, request), report_tables(cells, outcomes))
    path = None
    if not request.dry_run:
        from reports.page import render

        path = _report_path(suite, request)
        with atomic(path) as draft:
            draft.write_text(render(report), encoding="utf-8", errors="replace")  # Old file names may be no text.
    if as_json:
        rows = [json_row(cell, outcomes) for cell in cells]
        print(json.dumps({"report": path and str(path), "jobs": len(outcomes), "rows": rows}, indent=1))
    else:
        (terminal.show_plan if request.dry_run else terminal.show_tables)(report)
        terminal.show_totals([outcome.status for outcome in outcomes.values()], path)
    if request.dry_run and not any(outcome.status == "failed" for outcome in outcomes.values()):
        return
    terminal.show_problems(report)
    firsts = [(cell, outcomes[cell.jobs[0].id]) for cell in cells]
    no_gpu = any(message.startswith(NO_GPU) for _, outcome in firsts for message in outcome.messages)
    blocked = [(cell, bool(outcome.dataset)) for cell, outcome in firsts if outcome.status == "blocked"]
    if blocked and not request.cost_only and (no_gpu or not all(has_data for _, has_data in blocked)):
        _advise(words, request, blocked, no_gpu)
    if any(outcome.status in ("failed", "blocked") for outcome in outcomes.values()):
        raise Exit(1)
