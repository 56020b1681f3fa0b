"""`harness submit`."""

from __future__ import annotations

import json as jsonlib
import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option, Typer

from harness.cli import flags
from harness.errors import InputError

if TYPE_CHECKING:
    from harness.leaderboard.submit import Submission

Leaderboard = Annotated[Path | None, Option(metavar="DIR", help="The folder of entries; by default `leaderboard`.")]


def _text(metavar: str, help: str) -> Any:
    return Option(metavar=metavar, help=help)


def _budget(text: str | None) -> dict[str, Any] | None:
    match = re.fullmatch(r"(\d{1,12})(?:@(.+))?", (text or "").replace(",", ""))
    if text is not None and not match:
        raise InputError(f"--budget {text}: write the samples, and perhaps the input size, as in 4000@320x240.")
    return {"samples": int(match[1]), "size": match[2]} if match else None


def submit(
    runs: Annotated[list[Path] | None, Argument(help="Run folders. Each becomes an entry.")] = None,
    predictions: Annotated[
        Path | None, _text("PATH", "In place of a run: a COCO results file, or a folder of label images.")
    ] = None,
    dataset: Annotated[str | None, _text("NAME", "The dataset whose test split --predictions covers.")] = None,
    class_agnostic: Annotated[bool, Option("--class-agnostic", help="Count all instances as one class.")] = False,
    all_classes: Annotated[bool, Option("--all-classes", help="SUIM's 8 classes instead of the paper's 6.")] = False,
    trained_on: Annotated[str | None, _text("TEXT", "Training data other than the dataset's training split.")] = None,
    no_pretrained: Annotated[bool, Option("--no-pretrained", help="Training started from random weights.")] = False,
    name: Annotated[str | None, _text("TEXT", "The row's name; by default the method's.")] = None,
    method: Annotated[str | None, _text("NAME", "The method whose page lists it; by default the run's.")] = None,
    authors: Annotated[str, _text("TEXT", "Who made the result.")] = "",
    url: Annotated[str, _text("ADDRESS", "Of the paper or the code.")] = "",
    notes: Annotated[str, _text("TEXT", "What a reader should know.")] = "",
    command: Annotated[str, _text("TEXT", "The command that repeats the result.")] = "",
    budget: Annotated[str | None, _text("SAMPLES[@WxH]", "Enter the board of runs trained to this budget.")] = None,
    params: Annotated[int | None, Option(min=1, metavar="N", help="Parameters, where no profile gives them.")] = None,
    gflops: Annotated[float | None, Option(min=0, metavar="X", help="GFLOPs, where no profile gives them.")] = None,
    leaderboard: Leaderboard = None,
    data: flags.Data = None,
    json: flags.Json = False,
) -> None:
    """Turn runs, or prediction files made by other code, into leaderboard entries."""
    from harness.data.find import open_dataset
    from harness.leaderboard import from_run
    from harness.leaderboard import submit as entries
    from harness.leaderboard.entry import Costs, Description, Training
    from harness.leaderboard.folder import USUAL, validated
    from harness.leaderboard.names import title_and_about
    from harness.leaderboard.published import method_title
    from harness.runs import open_run
    from harness.scoring.scores import HEADLINE

    if bool(runs) == bool(predictions):
        raise InputError("give a run's folder, or else --predictions PATH --dataset NAME --name TEXT.")
    folders, asked = flags.data_folders(data), {"budget": _budget(budget)}
    stated = {"stated": True, "params": params, "gflops": gflops} if params or gflops else {}

    def described(key: str) -> Description:
        texts = {"authors": authors, "url": url, "notes": notes, "command": command}
        return validated(Description, {"name": name or method_title(key), "method": key, **texts}, "the description")

    def of_files(path: Path) -> Iterator[Submission]:
        if not dataset or not (name or method):
            raise InputError("--predictions needs --dataset NAME and --name TEXT.")
        if not path.exists():
            raise InputError(f"{path} does not exist. Give a COCO results file, or a folder of label images.")
        if class_agnostic if path.is_dir() else all_classes:
            raise InputError("--class-agnostic is for COCO results, and --all-classes for label images. Leave it out.")
        description = described(method or name or "")
        classes = "agnostic" if class_agnostic else "all" if all_classes else "default"
        truth = open_dataset(dataset, task="semantic" if path.is_dir() else "instance", classes=classes, data=folders)
        training = validated(Training, entries.stated_training(truth, not no_pretrained, trained_on) | asked, path)
        yield entries.Submission(description, truth, classes, path, training, validated(Costs, stated, "--gflops"))

    def of_runs(paths: list[Path]) -> Iterator[Submission]:
        for run in map(open_run, paths):
            settings, files = run.facts["settings"], run.scored()[0]
            if (
                dataset
                or class_agnostic
                or all_classes
                or ((trained_on or no_pretrained) and not settings.get("weights"))
            ):
                raise InputError(
                    f"{run.folder} records its own data and training. Leave out the flags that state them."
                )
            description, truth = described(method or run.method), from_run.truth_of(run, folders)
            facts = entries.stated_training(truth, not no_pretrained, trained_on) if settings.get("weights") else {}
            training = validated(Training, facts | from_run.training_facts(run) | asked, run.folder)
            for fault in training.budget_faults():
                raise InputError(f"{run.folder}: {fault}")
            costs = validated(Costs, from_run.cost_facts(run) or stated, run.folder)
            classes, smoke = settings["classes"], from_run.is_smoke(run)
            yield entries.Submission(description, truth, classes, files, training, costs, smoke)

    made = []
    for submission in list(of_files(predictions) if predictions else of_runs(runs or [])):
        stored, new = entries.submit(submission, leaderboard or USUAL)
        entry, interval = stored.entry, stored.estimate.interval
        real, title = not (entry.data.generated or entry.data.smoke), title_and_about(entry.data)[0]
        facts = {"entry": str(stored.folder), "new": new, "kind": entry.training.kind, "dataset": title, "real": real}
        made.append(facts | {"metrics": entry.scores.metrics, "interval": [interval.low, interval.high]})
        if not json:
            print(f"{stored.folder}{'' if new else ' is there already, and was left as it is'}")
            print(
                f"  {entry.name}, {entry.training.kind} on {title}: {interval.value:.2f} {HEADLINE[entry.data.task]} "
                f"(95% interval {interval.low:.2f} to {interval.high:.2f})"
                + ("" if real else "\n  A smoke run or generated data: it is shown as a trial, on no real board.")
            )
    if json:
        print(jsonlib.dumps({"entries": made}, indent=1))


def register(app: Typer) -> None:
    app.command()(submit)
