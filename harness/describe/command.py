"""What `harness data stats` does: describe datasets that no suite lists."""

import json
import shlex
from dataclasses import dataclass
from pathlib import Path

from harness.cli import terminal
from harness.data.catalog import OFFICIAL
from harness.data.find import open_target
from harness.describe.output import Described, statistics_json
from harness.describe.schema import CLASSES_FOR
from harness.describe.store import Shelf
from harness.errors import InputError
from harness.files import digest
from harness.method import Task
from reports.datasets.measures import PARTS
from reports.datasets.model import DatasetReport, Description, Entry
from reports.datasets.names import file_stem

_SUFFIXES = {"html": ".html", "markdown": ".md", "latex": ".tex", "csv": ".csv"}


@dataclass(frozen=True)
class Asked:
    targets: list[str]
    """Names or folders."""
    data: dict[str, Path]
    task: Task | None
    classes: str
    out: Path

    @property
    def command(self) -> str:
        flags = [word for name, folder in self.data.items() for word in ("--data", f"{name}={folder}")]
        flags += ["--task", self.task] if self.task else []
        flags += ["--classes", self.classes] if self.classes != "default" else []
        return shlex.join(["harness", "data", "stats", *self.targets, *flags])


def _entries(asked: Asked) -> list[Entry]:
    datasets = [open_target(target, asked.data, asked.task, asked.classes) for target in asked.targets]
    if (task := CLASSES_FOR.get(asked.classes)) and all(each.task != task for each in datasets):
        raise InputError(f"--classes {asked.classes} is for {task} datasets, and this has none. Leave it out.")
    labels = [OFFICIAL[each.name].title if each.name in OFFICIAL else each.name for each in datasets]
    if len(set(labels)) < len(labels):
        labels = asked.targets
    entries = []
    for label, dataset in zip(labels, datasets, strict=True):
        shelf = Shelf.under(asked.out, dataset.name, asked.classes)
        found = shelf.find(dataset)
        entries.append(Entry(label, "cached" if found else "done", found or shelf.measure(dataset)))
    return entries


def run_stats(asked: Asked, form: str, as_json: bool) -> None:
    if asked.out.suffix in _SUFFIXES.values() and not asked.out.is_dir():
        raise InputError(f"--out {asked.out}: give a folder. The report is written into its reports/ folder.")
    entries = _entries(asked)
    title = " and ".join(entry.label for entry in entries)
    description = Description(title, entries, PARTS)
    described = Described(DatasetReport(title, asked.command, [description]))
    words = file_stem(" ".join(found.name for _, found in description.measured))
    content = digest([[found.fingerprints for _, found in description.measured], asked.classes])[:6]
    path = asked.out / "reports" / f"data-{words}-{content}{_SUFFIXES.get(form, '')}"
    if form in _SUFFIXES:
        described.write(path, form)
    else:
        described.save_charts(path, form)
    if as_json:
        datasets = [statistics_json(found) for _, found in description.measured]
        print(json.dumps({"report": str(path), "datasets": datasets}, indent=1))
    else:
        described.show()
        terminal.stdout.print(f"\nReport: {path}", soft_wrap=True)
