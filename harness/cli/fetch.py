"""`harness fetch`."""

import json as jsonlib
from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Exit, Typer

from harness.cli import flags
from harness.cli.run import make_request
from harness.errors import some


def fetch(
    context: Context,
    suite: Annotated[Path, Argument(help="A suite file, such as suites/all.yaml.")],
    preset: flags.Preset = flags.PresetName.paper,
    only: flags.Only = None,
    data: flags.Data = None,
    changes: flags.Set = None,
    json: flags.Json = False,
) -> None:
    """Download a suite's data and weights into the data folder, for machines without a network."""
    from dataclasses import replace

    from harness.engine.fetch import fetch as fetch_all
    from harness.progress import console
    from harness.suite.load import load_suite
    from harness.suite.plan import chosen_subjects, make_plan

    loaded, request = load_suite(suite), replace(make_request(context.params), dry_run=True)  # It draws no scenes.
    described = [each.entry.dataset for each in chosen_subjects(loaded, request.only) if each.entry.dataset]
    fetched = fetch_all(make_plan(loaded, request), described, request)
    if json:
        present = [{"path": str(path), "rows": rows} for path, rows in fetched.present.items()]
        missing = [{"message": message, "rows": rows} for message, rows in fetched.missing.items()]
        print(jsonlib.dumps({"present": present, "missing": missing}, indent=1))
    else:
        for path in fetched.present:
            print(path)
        print(f"{len(fetched.present)} present, {len(fetched.missing)} missing")
    for message, rows in fetched.missing.items():
        console.print(f"\nNeeds a person{': ' + some(rows, 3) if rows else ''}", style="bold yellow")
        console.print(f"  {message[:1].upper()}{message[1:]}")
    if fetched.missing:
        raise Exit(1)


def register(app: Typer) -> None:
    app.command()(fetch)
