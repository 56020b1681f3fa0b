"""`harness run` and `harness ablate`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Context, Option, Typer

from harness.cli import flags

if TYPE_CHECKING:
    from harness.suite.plan import Request


def _request(given: dict[str, Any]) -> Request:
    from harness.files import user_path
    from harness.settings import Change
    from harness.suite.plan import Request, parse_changes

    changes = dict(parse_changes(given["changes"] or ()))
    if given["holdout"] is not None:
        changes["holdout"] = Change(given["holdout"], "--holdout")
    plain = {key: given[key] for key in ("seeds", "device", "dry_run", "cost_only")}
    data, out = flags.data_folders(given["data"]), user_path(given["out"])
    return Request(str(given["preset"]), given["only"] or (), data, changes, out=out, **plain)  # type: ignore[arg-type]


def run(
    context: Context,
    suite: Annotated[Path, Argument(help="A suite file, such as suites/table2.yaml.")],
    preset: flags.Preset = flags.PresetName.paper,
    only: flags.Only = None,
    data: flags.Data = None,
    changes: flags.Set = None,
    seeds: flags.Seeds = 1,
    holdout: flags.Holdout = None,
    device: flags.Device = None,
    out: flags.Out = Path("runs"),
    dry_run: flags.DryRun = False,
    cost_only: flags.CostOnly = False,
    json: flags.Json = False,
) -> None:
    """Train, score and profile every row of a suite, and write its report."""
    from harness.cli.conduct import conduct
    from harness.suite.load import load_suite

    conduct(load_suite(suite), _request(context.params), ["run", str(suite)], json)


def ablate(
    context: Context,
    method: Annotated[str, Argument(help="uwsegformer or usis-sam, or any method with --vary.")],
    vary: Annotated[list[str] | None, Option(metavar="KEY=A,B,C", help="Compare these values. Repeatable.")] = None,
    preset: flags.Preset = flags.PresetName.paper,
    only: flags.Only = None,
    data: flags.Data = None,
    changes: flags.Set = None,
    seeds: flags.Seeds = 1,
    holdout: flags.Holdout = None,
    device: flags.Device = None,
    out: flags.Out = Path("runs"),
    dry_run: flags.DryRun = False,
    cost_only: flags.CostOnly = False,
    json: flags.Json = False,
) -> None:
    """Run a paper's ablation tables as one plan, or vary any setting."""
    from harness.cli.conduct import conduct
    from harness.registry import find_method
    from harness.suite.ablation import ablation_suite

    request = _request(context.params)
    words = ["ablate", method, *(word for each in vary or () for word in ("--vary", each))]
    conduct(ablation_suite(find_method(method), vary or (), request), request, words, json)


def register(app: Typer) -> None:
    app.command()(run)
    app.command()(ablate)
