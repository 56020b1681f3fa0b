"""`harness methods`."""

import json as jsonlib
import shlex
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option, Typer

from harness.cli import flags


class TaskName(StrEnum):
    semantic = "semantic"
    instance = "instance"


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


def new(
    name: Annotated[Path, Argument(metavar="NAME", help="Such as reefnet, or methods/reefnet.")],
    task: Annotated[TaskName, Option(help="A label for each pixel, or a mask for each object.")] = TaskName.semantic,
    json: flags.Json = False,
) -> None:
    """Write a short working method and a suite that runs it."""
    from harness.filemethod.starter import write_starter
    from harness.files import user_path

    code, suite = write_starter(user_path(name), task.value)
    if json:
        print(jsonlib.dumps({"method": str(code), "suite": str(suite)}, indent=1))
        return
    print(f"Wrote {code} and {suite}. Put your network in the first, and then:")
    print(f"  harness methods check {shlex.quote(str(code))}\n  harness run {shlex.quote(str(suite))}")


def check(
    name: Annotated[str, Argument(metavar="NAME", help="An installed method, or a file such as reefnet.py.")],
    changes: flags.Set = None,
    device: flags.Device = None,
    json: flags.Json = False,
) -> None:
    """Train, save, reload, run and profile a method on tiny data, and say what breaks the contract."""
    from dataclasses import asdict

    from harness.errors import InputError
    from harness.filemethod.named import named_method
    from harness.suite.plan import parse_changes

    method, asked = named_method(name), parse_changes(changes or ())
    if method.adapter:
        raise InputError(f"{name} is run by another framework. Try a row of it with `harness run --preset smoke`.")
    from harness.conformance.check import check_method

    findings = list(check_method(method, asked, device))
    passed = not any(each.status == "failed" for each in findings)
    if json:
        print(jsonlib.dumps({"method": method.name, "passed": passed, "checks": [*map(asdict, findings)]}, indent=1))
    else:
        print(f"\n{method.name} ({method.task}), on generated scenes")
        print("\n".join(f"  {each.check:12} {each.status:12} {each.message}".rstrip() for each in findings))
    if not passed:
        raise Exit(1)


def register(app: Typer) -> None:
    group = Typer(
        help="List the installed methods, start your own, and check one.", no_args_is_help=True, rich_markup_mode=None
    )
    group.command("list")(list_methods)
    group.command()(new)
    group.command()(check)
    app.add_typer(group, name="methods")
