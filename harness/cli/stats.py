"""`harness data stats`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from harness.cli import flags

Format = StrEnum("Format", "html markdown latex csv pdf png")
Task = StrEnum("Task", "semantic instance")
Classes = StrEnum("Classes", "default agnostic all")


def stats(
    dataset: Annotated[str, Argument(help="A dataset's name or folder.")],
    other: Annotated[str | None, Argument(help="A second one, to show beside it.")] = None,
    data: flags.Data = None,
    task: Annotated[Task | None, Option(help="Which labels to read, where a folder has both kinds.")] = None,
    classes: Annotated[
        Classes, Option(help="all: SUIM's eight classes. agnostic: instances without their classes.")
    ] = Classes.default,
    form: Annotated[
        Format, Option("--format", help="The report as a page, its tables as text, or its charts as files.")
    ] = Format.html,
    out: Annotated[Path, Option(metavar="DIR", help="Where the statistics and the report are kept.")] = Path("runs"),
    json: flags.Json = False,
) -> None:
    """Describe a dataset, or two side by side: classes, object counts, sizes, contrast, location and colour."""
    from harness.describe.command import Asked, run_stats
    from harness.files import user_path

    targets = [dataset, *([other] if other else [])]
    asked = Asked(targets, flags.data_folders(data), task and task.value, classes.value, user_path(out))  # type: ignore[arg-type]
    run_stats(asked, form.value, json)
