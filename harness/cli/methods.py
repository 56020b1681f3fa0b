"""`harness methods`."""

from __future__ import annotations

import json as jsonlib
from typing import TYPE_CHECKING

from typer import Typer

from harness.cli import flags

if TYPE_CHECKING:
    pass


def list_methods(json: flags.Json = False) -> None:
    """Show each method with its task and options."""
    from harness.cli.terminal import stdout
    from harness.registry import methods

    listed = sorted(methods().values(), key=lambda method: (method.task, method.name))
    options = [method.options.model_dump(mode="json") for method in listed]
    if json:
        rows = [
            {"name": m.name, "task": m.task, "citation": m.citation, "options": o}
            for m, o in zip(listed, options, strict=True)
        ]
        print(jsonlib.dumps({"methods": rows}, indent=1))
        return
    for method, values in zip(listed, options, strict=True):
        stdout.print(f"{method.name} ({method.task})", style="bold")
        stdout.print(f"  {method.citation}", soft_wrap=True)
        stdout.print(
            "  " + " ".join(f"{key}={jsonlib.dumps(value).strip(chr(34))}" for key, value in values.items()),
            soft_wrap=True,
        )


def register(app: Typer) -> None:
    group = Typer(help="The installed methods.", no_args_is_help=True, rich_markup_mode=None)
    group.command("list")(list_methods)
    app.add_typer(group, name="methods")
