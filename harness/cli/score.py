"""`harness score`."""

import json as jsonlib
from pathlib import Path
from typing import Annotated

from typer import Option, Typer

from harness.cli import flags

Truth = Annotated[Path | None, Option(metavar="PATH", help="A COCO file, a folder of masks, or a dataset's folder.")]
DatasetName = Annotated[str | None, Option(metavar="NAME", help="Use this dataset's classes, colours and protocol.")]
Classes = Annotated[int | None, Option(min=1, max=255, metavar="N", help="Masks hold the indices 0 to N-1.")]
ClassAgnostic = Annotated[bool, Option("--class-agnostic", help="Count all instances as one class.")]
AllClasses = Annotated[bool, Option("--all-classes", help="SUIM's 8 classes instead of the paper's 6.")]


def score(
    predictions: Annotated[Path, Option(metavar="PATH", help="A COCO results file, or a folder of label images.")],
    truth: Truth = None,
    dataset: DatasetName = None,
    classes: Classes = None,
    class_agnostic: ClassAgnostic = False,
    all_classes: AllClasses = False,
    no_intervals: Annotated[bool, Option("--no-intervals", help="The scores alone, which is faster.")] = False,
    data: flags.Data = None,
    json: flags.Json = False,
) -> None:
    """Score prediction files made anywhere, with 95% intervals."""
    from harness.scoring.truth import load_truth
    from harness.stats.summary import public_summary

    loaded = load_truth(
        truth, dataset, classes, class_agnostic, all_classes, flags.data_folders(data), predictions.is_file()
    )
    result = public_summary(loaded, predictions, not no_intervals)
    if json:
        print(jsonlib.dumps(result, indent=1))
        return
    from harness.cli.terminal import show

    intervals = {name: "{:.2f} to {:.2f}".format(*ends) for name, ends in result.get("intervals", {}).items()}
    parts = [
        (f"{result['protocol']}, {len(loaded.splits['test']):,} images", result["metrics"], intervals),
        ("Per class", result["per_class"], {}),
        ("mIoU under other protocols", result["protocols"], intervals),
    ]
    for title, values, ranges in parts:
        rows = [
            [name, "undefined" if value is None else f"{value:.2f}", *[ranges.get(name, "")] * bool(ranges)]
            for name, value in values.items()
        ]
        if rows:
            show(title, ["", "%", *["95% interval"] * bool(ranges)], rows)
    if intervals:
        print("\nThe intervals cover the choice of test images, not the luck of training.")


def register(app: Typer) -> None:
    app.command()(score)
