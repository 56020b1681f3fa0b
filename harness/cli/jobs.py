"""`harness jobs`."""

from __future__ import annotations

import json as jsonlib
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Context, Option, Typer

from harness.cli import flags
from harness.errors import InputError, some

if TYPE_CHECKING:
    from harness.cluster.queue import Ledger, Submission

Names = Annotated[list[str] | None, Argument(metavar="JOB...", help="A job's id, or a part of its row or run's name.")]


def _ledger(context: Context, out: Path | None) -> Ledger:
    """`--out` may stand before or after `logs` and `cancel`."""
    from harness.cluster.queue import Ledger
    from harness.files import user_path

    return Ledger(user_path(out or (context.parent and context.parent.params.get("out")) or "runs"))


def _named(ledger: Ledger, names: list[str]) -> list[Submission]:
    submissions = ledger.submissions()
    found: dict[str, Submission] = {}
    for name in names:
        matches = [
            each
            for each in submissions
            if (each.id == name if name.isdigit() else name.casefold() in f"{each.title}\n{each.run}".casefold())
        ]
        if not matches:
            raise InputError(f"no job of {ledger.out} matches '{name}'. `harness jobs` lists them; check --out too.")
        found |= {each.id: each for each in matches}
    return list(found.values())


def show_jobs(context: Context, out: flags.MaybeOut = None, json: flags.Json = False) -> None:
    """Show, read and cancel the work that `--on slurm` submitted."""
    if context.invoked_subcommand:
        return
    from harness.cli.terminal import show, stdout
    from harness.engine.store import Run
    from harness.files import read_record

    ledger, rows = _ledger(context, out), []
    for each in {each.task: each for each in ledger.submissions()}.values():  # The last try of each.
        saved = (read_record(Run(ledger.out / each.run).progress) if each.run else None) or {}
        rows.append({**vars(each), "step": saved.get("step"), "total": saved.get("total")})
    if json:
        keys = ("id", "title", "state", "message", "run", "step", "total", "submitted")
        print(jsonlib.dumps({"jobs": [{key: row[key] for key in keys} for row in rows]}, indent=1))
    elif not rows:
        stdout.print(f"Nothing was submitted from {ledger.out}.")
    else:
        steps = ["{step:,} of {total:,}".format(**row) if row["step"] else "" for row in rows]
        table = [[row["id"], row["title"], row["state"], step] for row, step in zip(rows, steps, strict=True)]
        show(f"Jobs of {ledger.out}", ["Job", "Row", "State", "Saved step"], table, 3)
        for message in dict.fromkeys(row["message"] for row in rows if row["message"]):
            ids = [row["id"] for row in rows if row["message"] == message]
            stdout.print(f"{some(ids)}: {message}", soft_wrap=True)


def logs(
    context: Context,
    names: Names = None,
    lines: Annotated[int, Option(min=1, metavar="N", help="How many of the last lines.")] = 40,
    out: flags.MaybeOut = None,
) -> None:
    """Print the end of these jobs' logs; by default those of all that are queued or have failed."""
    from collections import deque

    ledger = _ledger(context, out)
    latest = {each.task: each for each in ledger.submissions()}.values()
    for each in _named(ledger, names) if names else [each for each in latest if each.state != "done"]:
        path = ledger.log(each.id)
        print(f"==> {each.id}: {each.title} ({each.state}): {path if path.exists() else 'it has no log yet'}")
        if path.exists():
            with path.open(encoding="utf-8", errors="replace") as file:
                print("".join(deque(file, lines)))


def cancel(
    context: Context,
    names: Names = None,
    every: Annotated[bool, Option("--all", help="Every job of this output folder.")] = False,
    out: flags.MaybeOut = None,
) -> None:
    """Cancel jobs. Each saves first, and goes on from there when it is submitted again."""
    if bool(names) == every:
        raise InputError("name the jobs to cancel, or give --all.")
    ledger = _ledger(context, out)
    ids = [each.id for each in (_named(ledger, names) if names else ledger.submissions()) if each.queued]
    ledger.cancel(ids)
    print(f"Cancelled {', '.join(ids)}." if ids else "None of them is queued.")


def register(app: Typer) -> None:
    group = Typer(rich_markup_mode=None)
    group.callback(invoke_without_command=True)(show_jobs)
    group.command()(logs)
    group.command()(cancel)
    app.add_typer(group, name="jobs")
