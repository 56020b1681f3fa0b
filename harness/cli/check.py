"""`harness check`."""

import json as jsonlib
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option, Typer

from harness.cli import flags
from harness.cli.submit import Leaderboard
from harness.errors import InputError


class Part(StrEnum):
    entries = "entries"
    suite = "suite"


def _check_entries(folders: list[Path], data: dict[str, Path]) -> list[dict[str, Any]]:
    from harness.leaderboard.verify import Verifier
    from harness.progress import console

    verifier, findings = Verifier(data), []
    for number, folder in enumerate(folders, 1):
        console.print(f"[{number}/{len(folders)}] {folder}")
        findings.append(vars(verifier.verify(folder)))
    return findings


def _check_suite(path: Path | None, update: bool, only: list[str]) -> dict[str, Any]:
    from harness.gate import baseline
    from harness.progress import console
    from harness.registry import find_method

    path = path or baseline.PACKAGED
    for name in only:
        find_method(name, "--method")
    stored = baseline.read_baseline(path) if path.exists() or not update else {}
    console.print("running the regression suite")
    from harness.gate.measure import measure

    rows = measure({} if update else stored, lambda text: console.print(f"  {text}"), only)
    if update:
        causes = {name: list(baseline.failures(row)) for name, row in rows.items()}
    else:
        causes = {name: baseline.departures(name, rows.get(name), stored.get(name)) for name in only or rows | stored}
    faults = [{"method": name, "cause": cause} for name, its in causes.items() for cause in its]
    if updated := update and not faults:
        baseline.write_baseline(path, stored | rows if only else rows)
    measured = {name: {part: row[part] for part in ("scores", "speed")} for name, row in rows.items() if "speed" in row}
    return {"baseline": str(path), "updated": updated, "methods": len(rows), "faults": faults, "measured": measured}


def _show(entries: list[dict[str, Any]] | None, suite: dict[str, Any] | None, require_truth: bool) -> None:
    words = {"faulty": "FAULT", "unverified": "FAULT, not rescored" if require_truth else "not rescored"}
    for each in entries or ():
        for cause in each["causes"]:
            print(f"{words[each['status']]}: {each['entry']}: {cause}")
    if entries is not None:
        statuses = [each["status"] for each in entries]
        counts = (statuses.count(status) for status in ("verified", "unverified", "faulty"))
        print("Entries: {} rescored and right, {} not rescored, {} faulty.".format(*counts))
    if not suite:
        return
    for each in suite["faults"]:
        print(f"FAULT: {each['method']}: {each['cause']}")
    if suite["updated"]:
        print(f"Regression suite: renewed {suite['baseline']}.")
    elif suite["faults"]:
        print("Regression suite: failed. Mend the fault or, if the change is meant, run `harness check --update`.")
    else:
        print(f"Regression suite: {suite['methods']} of {suite['methods']} methods agree with the baseline.")


def check(
    entries: Annotated[list[Path] | None, Argument(help="Check these entries alone, without the suite.")] = None,
    leaderboard: Leaderboard = None,
    data: flags.Data = None,
    require_truth: Annotated[bool, Option("--require-truth", help="Fail an entry that cannot be rescored.")] = False,
    only: Annotated[Part | None, Option(help="Check the entries, or run the regression suite, alone.")] = None,
    method: Annotated[list[str] | None, Option(metavar="NAME", help="Run the suite for this method alone.")] = None,
    update: Annotated[bool, Option("--update", help="Renew the baseline from this code.")] = False,
    baseline: Annotated[Path | None, Option(metavar="FILE", help="By default the one that comes with harness.")] = None,
    json: flags.Json = False,
) -> None:
    """Verify the leaderboard's entries, and hold the code to a stored baseline."""
    from harness.leaderboard.folder import entry_folders

    with_suite, with_entries = not entries and only != Part.entries, only != Part.suite
    if (not with_suite and (update or method or baseline)) or (not with_entries and (entries or require_truth)):
        raise InputError(
            "--update, --method and --baseline need the suite, and --require-truth needs the entries. "
            "Leave out --only or the entries' folders."
        )
    folders = flags.data_folders(data)
    for path in [*folders.values(), *(entries or ())]:
        if not path.is_dir():
            raise InputError(f"{path} is not a folder. Check the path.")
    found = _check_entries(entries or entry_folders(leaderboard), folders) if with_entries else None
    suite = _check_suite(baseline, update, method or []) if with_suite else None
    allowed = ("verified",) if require_truth else ("verified", "unverified")
    passed = all(each["status"] in allowed for each in found or ()) and not (suite and suite["faults"])
    if json:
        print(jsonlib.dumps({"passed": passed, "entries": found, "suite": suite}, indent=1))
    else:
        _show(found, suite, require_truth)
    if not passed:
        raise Exit(1)


def register(app: Typer) -> None:
    app.command()(check)
