"""`harness data`."""

from __future__ import annotations

import json as jsonlib
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option, Typer

from harness.cli import flags
from harness.cli.stats import stats
from harness.errors import BlockedError, HarnessError, InputError, some, unknown

if TYPE_CHECKING:
    from harness.data.audit import Audit
    from harness.data.model import Dataset


class TaskName(StrEnum):
    semantic = "semantic"
    instance = "instance"


Task = Annotated[TaskName | None, Option(help="Which labels to read, where a folder has both kinds.")]


def _images(sizes: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {split}" for split, count in sizes.items())


def _print_json(document: Any) -> None:
    print(jsonlib.dumps(document, indent=1))


def _present(dataset: Dataset, folder: Path) -> dict[str, Any]:
    from harness.data.record import data_record

    facts = {"status": "present", "folder": str(folder), "task": dataset.task, "classes": dataset.classes}
    return data_record(dataset) | facts


def _describe(dataset: Dataset, folder: Path) -> None:
    from harness.cli.terminal import stdout

    sizes = _images({name: len(split) for name, split in dataset.splits.items()})
    lines = [f"{dataset.task}: {some(dataset.classes, 20)}", f"images: {sizes}"]
    if dataset.tests_on_val:
        lines.append("its validation split is the test split")
    if dataset.drawn:
        lines.append(f"split drawn from seed {dataset.drawn['seed']}, with groups and near duplicates kept together")
    lines += ["official split sizes and classes"] * dataset.official + list(dataset.departures)
    stdout.print(f"{dataset.name} in {folder}", style="bold", soft_wrap=True)
    stdout.print("\n".join(f"  {line}" for line in lines), soft_wrap=True)


def _announce(name: str, folder: Path, json: bool) -> None:
    from harness.data.load import load_dataset

    dataset = load_dataset(name, None, folder)
    _print_json(_present(dataset, folder)) if json else _describe(dataset, folder)


def _listed(name: str, given: dict[str, Path]) -> dict[str, Any]:
    from harness.data.catalog import OFFICIAL
    from harness.data.findings import refuse_errors
    from harness.data.home import data_folder
    from harness.data.load import read_dataset

    try:
        dataset = read_dataset(name, None, folder := data_folder(name, given))
        refuse_errors(name, dataset.findings)
        return _present(dataset, folder)
    except BlockedError as error:
        official = OFFICIAL[name]
        advice = f"harness data get {name}" if official.sources else f"harness data add {name} PATH"
        facts = {"status": "missing", "task": official.task, "images": official.sizes, "message": str(error)}
        return {"name": name, **facts, "next": advice}
    except HarnessError as error:
        return {"name": name, "status": "faulty", "message": str(error), "next": f"harness data check {name}"}


def list_datasets(data: flags.Data = None, json: flags.Json = False) -> None:
    """Show the papers' datasets and your own, and which are at hand."""
    from harness.cli.terminal import show
    from harness.data.catalog import OFFICIAL
    from harness.data.home import data_home, kept_names

    given = flags.data_folders(data)
    rows = [_listed(name, given) for name in dict.fromkeys([*OFFICIAL, *kept_names(), *given])]
    if json:
        return _print_json({"folder": str(data_home()), "datasets": rows})
    cells = []
    for row in rows:
        status, where = row["status"] + ", official" * row.get("official", False), row.get("folder") or row["next"]
        cells.append([row["name"], row.get("task", ""), status, _images(row.get("images", {})), where])
    show(f"Datasets in {data_home()}", ["Name", "Task", "Status", "Images", "Folder, or next step"], cells, 5)


def get(
    name: Annotated[str, Argument(metavar="NAME", help="usis10k, uiis, sis10k, suim or dut.")], json: flags.Json = False
) -> None:
    """Download one of the papers' datasets. After a break, the same command goes on."""
    from harness.data.catalog import OFFICIAL
    from harness.data.fetch import fetch_dataset

    if name not in OFFICIAL:
        raise InputError(f"{unknown('dataset', name, OFFICIAL)} For your own, use `harness data add`.")
    _announce(name, fetch_dataset(name, unofficial=True), json)


def add(
    name: Annotated[str, Argument(metavar="NAME", help="One of the papers' datasets, or a name for your own.")],
    paths: Annotated[list[Path], Argument(metavar="PATH...", help="An archive or a folder, and any files beside it.")],
    task: Task = None,
    groups: Annotated[
        str | None,
        Option(metavar="folders|none|PATTERN", help="What keeps images in one split: a dive, site or video."),
    ] = None,
    unlabelled: Annotated[
        list[str] | None,
        Option(metavar="VALUE", help="A mask value, #rrggbb or class that nothing counts. Repeatable."),
    ] = None,
    merge: Annotated[list[str] | None, Option(metavar="NEW=A,B", help="Make one class of several. Repeatable.")] = None,
    val: Annotated[float | None, Option(metavar="FRACTION", help="Of data without a split. By default 0.15.")] = None,
    test: Annotated[float | None, Option(metavar="FRACTION", help="Likewise.")] = None,
    seed: Annotated[int | None, Option(metavar="N", help="Of that split. By default 0.")] = None,
    json: flags.Json = False,
) -> None:
    """Copy a download, or an export of your labelling tool, into the data folder."""
    from harness.data.add import add_dataset
    from harness.data.catalog import OFFICIAL
    from harness.progress import console
    from harness.suite.plan import split_pair

    merges: dict[str, list[str]] = {}
    for new, olds in (split_pair(text, "--merge", "NEW=A,B") for text in merge or ()):
        merges.setdefault(new, []).extend(old.strip() for old in olds.split(","))
    codes = [int(text) if text.isdecimal() else text for text in unlabelled or ()]
    changes = {"task": task and task.value, "groups": groups, "unlabelled": codes or None, "merge": merges or None}
    given = {
        key: value for key, value in (changes | {"val": val, "test": test, "seed": seed}).items() if value is not None
    }
    _announce(name, add_dataset(name, paths, given), json)
    steps = [f"harness data check {name}", *[f"harness run suites/my-data.yaml --only {name}"] * (name not in OFFICIAL)]
    console.print("\n  ".join(["Next:", *steps]))


def _show_audit(audit: Audit, folder: Path, most: int) -> None:
    from harness.cli.terminal import show, stdout
    from harness.data.findings import by_kind, listed

    _describe(audit.dataset, folder)
    counts = audit.counts
    rows = [[name, *(f"{own[name]:,}" for own in counts.values())] for name in next(iter(counts.values()), ())]
    show(audit.unit.capitalize(), ["", *counts], rows)
    for kind in by_kind(audit.findings):
        colour = "yellow" if kind[0].level == "warning" else "red"
        stdout.print(f"\n{kind[0].level}: {kind[0].kind} ({len(kind):,})", style=f"bold {colour}")
        for line in listed(kind, most):
            stdout.print("  " + line.replace(f"{folder}/", "").encode(errors="replace").decode(), soft_wrap=True)
    levels = [each.level for each in audit.findings]
    totals = ", ".join(f"{level}s: {levels.count(level):,}" for level in ("error", "leak", "warning"))
    stdout.print(f"\n{audit.dataset.name}: {totals}", style="bold")
    if any(each.level == "leak" and "duplicate" in each.kind for each in audit.findings):
        stdout.print("--set drop_test_copies=true trains without the duplicates of test images.", soft_wrap=True)
    stdout.print()


def check(
    targets: Annotated[
        list[str] | None,
        Argument(metavar="[NAME|PATH|NAME=PATH]...", help="By default those of --data, or else all that are at hand."),
    ] = None,
    task: Task = None,
    everything: Annotated[
        bool, Option("--all", help="List every finding, and not the first five of each kind.")
    ] = False,
    data: flags.Data = None,
    json: flags.Json = False,
) -> None:
    """Audit datasets for broken files, faulty labels and duplicates. Exits with 1 for an error or a leak."""
    from harness.data.audit import audit
    from harness.data.find import locate
    from harness.data.home import data_home, kept_names
    from harness.data.load import read_dataset

    given = flags.data_folders(data)
    places = list(dict.fromkeys(locate(text, given) for text in targets or given or kept_names()))
    if not places:
        raise InputError(f"there is no dataset in {data_home()}. Name a folder, or use `harness data get` or `add`.")
    audits = audit([read_dataset(name, task.value if task else None, folder) for name, folder in places])
    passed = all(each.passed for each in audits)
    if json:
        _print_json({"passed": passed, "datasets": [each.plain() for each in audits]})
    else:
        for each, (_, folder) in zip(audits, places, strict=True):
            _show_audit(each, folder, len(each.findings) if everything else 5)
    if not passed:
        raise Exit(1)


def register(app: Typer) -> None:
    group = Typer(help="Get, add, audit and describe datasets.", no_args_is_help=True, rich_markup_mode=None)
    group.command("list")(list_datasets)
    group.command()(get)
    group.command()(add)
    group.command()(check)
    group.command()(stats)
    app.add_typer(group, name="data")
