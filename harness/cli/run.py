"""`harness run` and `harness ablate`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Context, Option, Typer

from harness.cli import flags

if TYPE_CHECKING:
    from harness.suite.plan import Request


def make_request(given: dict[str, Any]) -> Request:
    """From a command's parameters. One that it lacks keeps its default."""
    from dataclasses import fields

    from harness.files import user_path
    from harness.settings import Change
    from harness.suite.plan import Request, parse_changes

    values = {field.name: given[field.name] for field in fields(Request) if given.get(field.name) is not None}
    values |= {key: str(values[key]) for key in ("preset", "on") if key in values}
    values |= {key: user_path(values[key]) for key in ("out", "site") if key in values}
    changes = dict(parse_changes(given.get("changes") or ()))
    if given.get("holdout") is not None:
        changes["holdout"] = Change(given["holdout"], "--holdout")
    values |= {"changes": changes, "data": flags.data_folders(given.get("data"))}
    return Request(**values)


def run(
    context: Context,
    suite: Annotated[Path, Argument(help="A suite file, such as suites/table2.yaml.")],
    preset: flags.Preset = flags.PresetName.paper,
    only: flags.Only = None,
    data: flags.Data = None,
    changes: flags.Set = None,
    seeds: flags.Seeds = 1,
    holdout: flags.Holdout = None,
    max_gflops: flags.MaxGflops = None,
    min_fps: flags.MinFps = None,
    device: flags.Devices = None,
    devices_per_job: flags.PerJob = 1,
    on: flags.On = flags.Place.local,
    site: flags.Site = None,
    checkpoint_seconds: flags.CheckpointSeconds = 120.0,
    tensorboard: flags.TensorBoard = False,
    out: flags.Out = Path("runs"),
    dry_run: flags.DryRun = False,
    cost_only: flags.CostOnly = False,
    json: flags.Json = False,
) -> None:
    """Train, score and profile every row of a suite, and write its report."""
    from harness.cli.conduct import conduct
    from harness.suite.load import load_suite

    conduct(load_suite(suite), make_request(context.params), ["run", str(suite)], json)


def ablate(
    context: Context,
    method: Annotated[str, Argument(help="uwsegformer or usis-sam, or with --vary any method or file of one.")],
    vary: Annotated[list[str] | None, Option(metavar="KEY=A,B,C", help="Compare these values. Repeatable.")] = None,
    preset: flags.Preset = flags.PresetName.paper,
    only: flags.Only = None,
    data: flags.Data = None,
    changes: flags.Set = None,
    seeds: flags.Seeds = 1,
    holdout: flags.Holdout = None,
    max_gflops: flags.MaxGflops = None,
    min_fps: flags.MinFps = None,
    device: flags.Devices = None,
    devices_per_job: flags.PerJob = 1,
    on: flags.On = flags.Place.local,
    site: flags.Site = None,
    checkpoint_seconds: flags.CheckpointSeconds = 120.0,
    tensorboard: flags.TensorBoard = False,
    out: flags.Out = Path("runs"),
    dry_run: flags.DryRun = False,
    cost_only: flags.CostOnly = False,
    json: flags.Json = False,
) -> None:
    """Run a paper's ablation tables as one plan, or vary any setting."""
    from harness.cli.conduct import conduct
    from harness.filemethod.named import named_method
    from harness.suite.ablation import ablation_suite

    request = make_request(context.params)
    words = ["ablate", method, *(word for each in vary or () for word in ("--vary", each))]
    conduct(ablation_suite(named_method(method), vary or (), request), request, words, json)


def register(app: Typer) -> None:
    app.command()(run)
    app.command()(ablate)
