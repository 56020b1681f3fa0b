"""`harness score`."""

from __future__ import annotations

import json as jsonlib
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option, Typer

from harness.cli import flags
from harness.errors import InputError, unknown

if TYPE_CHECKING:
    from harness.data.model import Dataset


def _truth(path: Path | None, name: str | None, count: int | None, classes: str, data: dict[str, Path]) -> Dataset:
    from harness.data.catalog import OFFICIAL, Labels, official_labels
    from harness.data.layouts import find_coco_files, find_mask_splits
    from harness.data.load import data_folder, load_dataset
    from harness.scoring.score import coco_truth, mask_truth

    if name and count:
        raise InputError("give either --dataset or --classes.")
    if name and name not in OFFICIAL and name not in data:
        raise InputError(f"--dataset: {unknown('dataset', name, OFFICIAL)}")
    if not path:
        if not name:
            raise InputError("name the truth with --truth PATH, or with --dataset NAME --data NAME=FOLDER.")
        path = data_folder(name, data)
    if not path.exists():
        raise InputError(f"{path} does not exist. Give a COCO JSON file or a folder of masks as --truth.")
    if count and (path.is_file() or find_coco_files(path, False) or find_mask_splits(path)):
        raise InputError(f"--classes is for a plain folder of masks, and {path} names its own. Leave it out.")
    if path.is_file():
        return coco_truth(path, classes == "agnostic")
    if name in OFFICIAL and name in data:
        return load_dataset(name, OFFICIAL[name].task, path, classes)
    if find_coco_files(path, False) and (classes == "agnostic" or not find_mask_splits(path)):
        return load_dataset(name or path.name, "instance", path, classes)
    if find_mask_splits(path):
        return load_dataset(name or path.name, "semantic", path, classes)
    labels = Labels(tuple(map(str, range(count)))) if count else official_labels(name or "", classes)
    if not labels.classes:
        raise InputError(
            f"{path} is a folder of masks. Say what they hold with --dataset suim, --dataset dut or --classes N."
        )
    return mask_truth(path, labels)


def score(
    predictions: Annotated[Path, Option(metavar="PATH", help="A COCO results file, or a folder of label images.")],
    truth: Annotated[
        Path | None, Option(metavar="PATH", help="A COCO file, a folder of masks, or a dataset's folder.")
    ] = None,
    dataset: Annotated[
        str | None, Option(metavar="NAME", help="Use this dataset's classes, colours and protocol.")
    ] = None,
    classes: Annotated[int | None, Option(min=1, max=255, metavar="N", help="Masks hold the indices 0 to N-1.")] = None,
    class_agnostic: Annotated[bool, Option("--class-agnostic", help="Count all instances as one class.")] = False,
    all_classes: Annotated[bool, Option("--all-classes", help="SUIM's 8 classes instead of the paper's 6.")] = False,
    data: flags.Data = None,
    json: flags.Json = False,
) -> None:
    """Score prediction files made anywhere."""
    from harness.scoring.score import score as score_split

    kind = "agnostic" if class_agnostic else "all" if all_classes else "default"
    loaded = _truth(truth, dataset, classes, kind, flags.data_folders(data))
    if class_agnostic and loaded.task == "semantic":
        raise InputError("--class-agnostic is for COCO instances, and this truth is masks. Leave it out.")
    scores = score_split(loaded, "test", predictions)
    if json:
        print(jsonlib.dumps(vars(scores), indent=1))
        return
    from harness.cli.terminal import show

    images = len(loaded.splits["test"])
    parts = {f"{scores.protocol}, {images:,} images": scores.metrics, "Per class": scores.per_class}
    for title, values in {**parts, "mIoU under other protocols": scores.protocols}.items():
        if values:
            show(
                title,
                ["", "%"],
                [[name, "undefined" if value is None else f"{value:.2f}"] for name, value in values.items()],
            )


def register(app: Typer) -> None:
    app.command()(score)
