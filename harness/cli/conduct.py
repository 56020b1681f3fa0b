"""Running a suite for the command line: plan, execute, report, and say what is missing."""

import json
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from rich.filesize import decimal
from typer import Exit

from harness.cli import terminal
from harness.cli.reporting import build_report, report_path, write_page
from harness.data.catalog import OFFICIAL
from harness.describe.run import describe
from harness.engine.execute import execute
from harness.engine.outcome import Outcome
from harness.engine.prepare import NO_GPU
from harness.engine.rows import json_results
from harness.errors import InputError
from harness.progress import console, duration
from harness.suite.load import Suite
from harness.suite.plan import Cell, Request, distinct_jobs, make_plan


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


def _show_estimates(cells: Sequence[Cell], outcomes: Mapping[str, Outcome]) -> None:
    remaining = {id: title for id, (_, title) in distinct_jobs(cells).items() if outcomes[id].status == "planned"}
    known = {id: estimate for id in remaining if (estimate := outcomes[id].estimate)}
    if not known:
        return
    rows = [[remaining[id], each.hardware, duration(each.seconds), decimal(each.bytes)] for id, each in known.items()]
    seconds, size = sum(each.seconds for each in known.values()), sum(each.bytes for each in known.values())
    rows.append([f"{len(known)} of {len(remaining)} remaining jobs", "", duration(seconds), decimal(size)])
    terminal.show("Estimates, from runs of the same networks", ["Job", "Measured on", "Training", "Disk"], rows, 2)


def _estimate(cell: Cell, outcomes: Mapping[str, Outcome]) -> dict[str, Any] | None:
    """Over its seeds."""
    known = [estimate for job in cell.jobs if (estimate := outcomes[job.id].estimate)]
    totals = {key: sum(getattr(each, key) for each in known) for key in ("seconds", "bytes")}
    return {**totals, "hardware": known[0].hardware} if known else None


def conduct(suite: Suite, request: Request, words: Sequence[str], as_json: bool) -> None:
    """`words` are the command and its argument."""
    cells = make_plan(suite, request)
    if not request.dry_run:
        request.out.mkdir(parents=True, exist_ok=True)
    try:
        described = describe(suite, request, command_line(words, request))
        if not (cells or described):
            raise InputError("this suite has no network to cost. Leave out --cost-only.")
        outcomes = execute(cells, request) if cells else {}
    except KeyboardInterrupt:
        console.print("\nStopped. The same command goes on from here.")
        raise Exit(130) from None
    report = build_report(suite, request, cells, outcomes, words, command_line)
    statuses = [*(outcome.status for outcome in outcomes.values()), *(described.statuses if described else ())]
    path = beside = None
    if not request.dry_run:
        path = report_path(suite, request)
        beside = write_page(report, path, described.text("html") if described else None)
    if as_json:
        results = json_results(cells, outcomes, report.tables)
        for row, cell in zip(results["rows"], cells, strict=True):
            row["estimate"] = _estimate(cell, outcomes)
        results["rows"] += described.rows if described else []
        pages = {"report": path and str(path), "dataset_report": beside and str(beside)}
        print(json.dumps({**pages, "jobs": len(statuses), **results}, indent=1))
    else:
        (terminal.show_plan if request.dry_run else terminal.show_tables)(report)
        if described:
            described.show()
        _show_estimates(cells, outcomes)
        terminal.show_totals(statuses, path)
    if request.dry_run and "failed" not in statuses:
        return
    terminal.show_problems(report)
    if described:
        described.show_problems()
    firsts = [(cell, outcomes[cell.jobs[0].id]) for cell in cells]
    no_gpu = any(message.startswith(NO_GPU) for _, outcome in firsts for message in outcome.messages)
    blocked = [(cell, bool(outcome.dataset)) for cell, outcome in firsts if outcome.status == "blocked"]
    if blocked and not request.cost_only and (no_gpu or not all(has_data for _, has_data in blocked)):
        _advise(words, request, blocked, no_gpu)
    if {"failed", "blocked"} & set(statuses):
        raise Exit(1)
