"""A description of datasets in the terminal, as JSON and as files."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from harness.cli import terminal
from harness.files import atomic
from harness.progress import console
from reports.datasets import documents
from reports.datasets.model import DatasetReport, Description, Entry, Statistics
from reports.datasets.sheets import caveats, remarks, sheets
from reports.model import Status


def statistics_json(found: Statistics) -> dict[str, Any]:
    """All but the pictures."""
    return {key: value for key, value in asdict(found).items() if key not in ("gallery", "samples")}


@dataclass(frozen=True)
class Described:
    report: DatasetReport
    names: list[tuple[str, str | None]] = field(default_factory=list)
    """The suite and the dataset of each entry."""
    statuses: list[Status] = field(default_factory=list)
    """One for each distinct dataset."""
    dry_run: bool = False

    @property
    def _entries(self) -> list[Entry]:
        return [entry for description in self.report.descriptions for entry in description.entries]

    @property
    def rows(self) -> list[dict[str, Any]]:
        """For `--json`, in the form of a table's rows. An entry without a dataset is no job, and has none."""
        return [
            {
                "suite": suite,
                "label": entry.label,
                "method": None,
                "dataset": dataset,
                "status": entry.status,
                "message": entry.message or None,
                "run": None,
                "generated": found.generated if found else None,
                "published": entry.published,
                "measured": found.summary if found else {},
                "per_class": {each.name: each.objects for each in found.classes} if found else {},
                "differences": found.departures if found else [],
            }
            for (suite, dataset), entry in zip(self.names, self._entries, strict=True)
            for found in [entry.statistics]
            if dataset
        ]

    def show(self) -> None:
        for description in self.report.descriptions:
            terminal.stdout.print(f"\n{description.title}", style="bold underline", soft_wrap=True)
            (_show_plan if self.dry_run else _show_tables)(description)

    def show_problems(self) -> None:
        blocked = {entry.message: entry.label for entry in self._entries if entry.status == "blocked"}
        for message, label in blocked.items():
            terminal.show_problem("blocked", [label], message)
        if blocked:
            console.print("\nWith --preset smoke, the datasets that --data does not give are generated scenes.")

    def text(self, form: str) -> str:
        """As html, markdown, latex or csv."""
        if form != "html":
            return documents.WRITERS[form](self.report)
        from reports.datasets.page import render

        return render(self.report)

    def write(self, path: Path, form: str = "html") -> None:
        with atomic(path) as draft:
            draft.write_text(self.text(form), encoding="utf-8", errors="replace", newline="")

    def save_charts(self, folder: Path, form: str) -> list[Path]:
        """As pdf or png."""
        from reports.datasets.charts import chart_files

        paths = []
        for name, content in chart_files(self.report, form):
            paths.append(folder / name)
            with atomic(paths[-1]) as draft:
                draft.write_bytes(content)
        return paths


def _show_plan(description: Description) -> None:
    for entry in description.entries:
        state = " ".join([entry.status or "published numbers only", *([f"({entry.message})"] if entry.message else [])])
        terminal.stdout.print(f"{entry.label}: {state}", soft_wrap=True)


def _show_tables(description: Description) -> None:
    for title, sheet in documents.titled_sheets(description):
        words = 1 + sum(heading.kind == "about" for heading in sheet.headings)
        terminal.show(title, sheet.titles(12), sheet.rows, words)
    if description.measured and not any(sheets(description, part) for part in description.parts):
        terminal.stdout.print("Its pictures are in the report.")
    terminal.stdout.print()
    for heading, text in caveats(description) + remarks(description):
        terminal.stdout.print(f"{heading}: {text}", soft_wrap=True)
