"""`harness report`."""

from __future__ import annotations

import importlib
import sys
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Context, Option, Typer

from harness.cli import flags

if TYPE_CHECKING:
    from harness.suite.load import Suite
    from harness.suite.plan import Request
    from reports.model import Report


class Format(StrEnum):
    html = "html"
    latex = "latex"
    markdown = "markdown"
    csv = "csv"
    pdf = "pdf"
    png = "png"


_TEXTS = {"latex": ("reports.latex", ".tex"), "markdown": ("reports.markdown", ".md"), "csv": ("reports.sheet", ".csv")}


def report(
    context: Context,
    suite: Annotated[Path, Argument(help="A suite file; or with --vary, a method.")],
    form: Annotated[Format, Option("--format", help="pdf and png give each chart as a file.")] = Format.html,
    image: Annotated[list[str] | None, Option(metavar="NAME", help="A test image to show. Repeatable.")] = None,
    vary: Annotated[list[str] | None, Option(metavar="KEY=A,B,C", help="As it was given to `ablate`.")] = None,
    preset: flags.Preset = flags.PresetName.paper,
    only: flags.Only = None,
    data: flags.Data = None,
    changes: flags.Set = None,
    seeds: flags.Seeds = 1,
    holdout: flags.Holdout = None,
    max_gflops: flags.MaxGflops = None,
    min_fps: flags.MinFps = None,
    device: Annotated[str | None, Option(help="Goes into the commands that repeat a row.")] = None,
    out: flags.Out = Path("runs"),
    cost_only: flags.CostOnly = False,
    json: flags.Json = False,
) -> None:
    """Write a suite's report again from stored results. Give it the flags that the run had."""
    from json import dumps

    from harness.cli import terminal
    from harness.cli.conduct import command_line
    from harness.cli.reporting import build_report, report_path, write_page, write_text
    from harness.cli.run import make_request
    from harness.describe.run import describe
    from harness.engine.recall import RecordedSizes, recall
    from harness.engine.rows import json_results
    from harness.progress import console
    from harness.suite.plan import make_plan

    request = make_request(context.params)
    loaded, words = _load(suite, vary or [], request)
    cells = make_plan(loaded, request, RecordedSizes(request.data, out=request.out))
    outcomes = recall(cells, request)
    built = build_report(loaded, request, cells, outcomes, words, command_line, image or ())
    _check_images(built, image or [])
    described = describe(loaded, request, built.command, stored=True)
    path, text, files = report_path(loaded, request), "", []
    if form == Format.html:
        beside = write_page(built, path, described.text(form) if described else None)
        files = list(dict.fromkeys([path, beside or path]))
    elif form in _TEXTS:
        module, suffix = _TEXTS[form]
        text = importlib.import_module(module).render(built) if cells else ""
        if described and not (cells and form == Format.csv):  # Their columns differ.
            text += "\n" * bool(text) + described.text(form)
        write_text(path := path.with_suffix(suffix), text)
        files = [path]
    else:
        files = _write_figures(built, path := path.with_name(f"{path.stem}-figures"), form, image or [])
        files += described.save_charts(path, form) if described else []
    if json:
        results = json_results(cells, outcomes, built.tables)
        results["rows"] += described.rows if described else []
        print(dumps({"report": str(path), "files": list(map(str, files)), "jobs": len(outcomes), **results}, indent=1))
    elif text:
        sys.stdout.buffer.write(path.read_bytes())
        console.print(f"Written to {path}")
    else:
        if form == Format.html:
            terminal.show_tables(built)
        if form == Format.html and described:
            described.show()
        terminal.stdout.print(
            f"\n{'Report' if form == Format.html else f'{len(files)} figures'}: {path}", soft_wrap=True
        )
    if missing := sum(outcome.status == "planned" for outcome in outcomes.values()):
        terminal.show_problems(built, unfinished=True)
        console.print(f"\n{missing} of {len(outcomes)} jobs have no result in {request.out}.", style="yellow")
        console.print(f"Give the flags that the run had, such as --preset and --out, or run: {built.command}")


def _load(suite: Path, vary: list[str], request: Request) -> tuple[Suite, list[str]]:
    """The suite, and the words of the command that runs it."""
    from harness.filemethod.named import named_method
    from harness.registry import methods
    from harness.suite.ablation import ablation_suite
    from harness.suite.load import load_suite

    if not vary and (suite.suffix or suite.exists() or str(suite) not in methods()):
        return load_suite(suite), ["run", str(suite)]
    words = ["ablate", str(suite), *(word for each in vary for word in ("--vary", each))]
    return ablation_suite(named_method(str(suite)), vary, request), words


def _check_images(built: Report, images: list[str]) -> None:
    from harness.errors import InputError, some

    names = [scene.name for table in built.tables for each in table.galleries.values() for scene in each.scenes]
    for name in images:
        if name not in names:
            remedy = f"Name it as the viewer does: {some(names, 3)}." if names else "Run the suite first."
            raise InputError(f"--image {name}: no stored result has a test image of that name. {remedy}")


def _write_figures(built: Report, folder: Path, form: str, images: list[str]) -> list[Path]:
    from harness.files import atomic
    from reports.figures import figure_files

    paths = []
    for name, content in figure_files(built, str(form), images):
        with atomic(folder / name) as draft:
            draft.write_bytes(content)
        paths.append(folder / name)
    return paths


def register(app: Typer) -> None:
    app.command()(report)
