"""`harness score`, `harness profile` and `harness methods list`."""

from __future__ import annotations

import json as jsonlib
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from harness.cli import flags
from harness.errors import InputError, unknown

if TYPE_CHECKING:
    from harness.data.model import Dataset


class Precision(StrEnum):
    fp32 = "fp32"
    bf16 = "bf16"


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


def profile(
    method: Annotated[str, Argument(help="See `harness methods list`.")],
    size: Annotated[str | None, Option(metavar="WxH", help="The input size; by default the recipe's.")] = None,
    classes: Annotated[int | None, Option(min=1, max=255, metavar="N", help="By default 6 (semantic) or 7.")] = None,
    preset: flags.Preset = flags.PresetName.paper,
    changes: flags.Set = None,
    device: flags.Device = None,
    precision: Annotated[Precision, Option(help="Of the timed passes.")] = Precision.fp32,
    seconds: Annotated[float, Option(min=0, max=3600, help="How long to time it; 0 leaves FPS out.")] = 2.0,
    json: flags.Json = False,
) -> None:
    """Measure a method's parameters, GFLOPs, FPS and peak memory."""
    from harness.cli.terminal import show
    from harness.engine.costs import measure
    from harness.hardware import choose_device
    from harness.registry import find_method
    from harness.settings import layer, preset_layers, resolve
    from harness.suite.plan import parse_changes

    found = find_method(method)
    layers = [*preset_layers(found, preset.value), layer({"size": size} if size else {}, "--size")]
    settings = resolve(found, [*layers, parse_changes(changes or ())], method)
    count = classes or (6 if found.task == "semantic" else 7)
    costs = measure(settings, count, choose_device(device), seconds, precision.value)
    if json:
        print(jsonlib.dumps(costs, indent=1))
        return
    rows = [
        ["Parameters", f"{costs['params']:,}"],
        *([f"  {name}", f"{n:,}"] for name, n in costs["components"].items()),
    ]
    rows += [["Trainable", f"{costs['trainable_params']:,}"], ["GFLOPs", f"{costs['gflops']:.2f}"]]
    rows += [
        ["GFLOPs with attention", f"{costs['gflops_full']:.2f}"],
        ["Peak memory, MiB", f"{costs['peak_memory_mb']:,.0f}"],
    ]
    if costs["detections"] is not None:
        rows.append(["Detections", str(costs["detections"])])
    if costs["fps"]:
        rows.append([f"FPS, median of {costs['passes']}", f"{costs['fps']:.3g}"])
    if costs["fps_quartiles"]:
        rows.append(["FPS, quartiles", "{:.3g} to {:.3g}".format(*costs["fps_quartiles"])])
    show(
        f"{method}: {costs['size']}, {count} classes, batch 1, {precision.value}, on {costs['device']}",
        ["", "measured"],
        rows,
    )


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
