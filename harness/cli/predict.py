"""`harness predict`."""

import json as jsonlib
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option, Typer

from harness.cli import flags
from harness.errors import some

RunFolder = Annotated[Path, Argument(metavar="RUN", help="The folder of a trained run.")]
MethodFile = Annotated[
    Path | None,
    Option(metavar="FILE", help="The file of your own method, with the code that the run was trained with."),
]
SHOWN_FAULTS = 10


class Kind(StrEnum):
    masks = "masks"
    overlays = "overlays"
    coco = "coco"
    csv = "csv"


def _threshold_remark(threshold: dict[str, Any]) -> str:
    start = f"Objects count from a score of {threshold['value']:.3g}"
    source, remedy = threshold["source"], "Train it with a validation split or --holdout 0.1, or give --threshold."
    if source == "given":
        return f"{start}, as given."
    if source == "default":
        return (
            f"{start}. That is a default: this run has no threshold chosen on data, so its counts may be far off. "
            f"{remedy}"
        )
    chosen = (
        f"{start}, chosen on {threshold['images']:,} {source} images, where an image's counts were off by "
        f"{threshold['error']:.2f} on average."
    )
    return chosen if source == "validation" else f"{chosen} On new images it may count too few. {remedy}"


def _remarks(summary: dict[str, Any], raisable: bool) -> list[str]:
    remarks = [_threshold_remark(summary["threshold"])] if "threshold" in summary else []
    if summary["tiled"]:
        remarks.append(
            f"Predicted in tiles of {summary['tile']}: {summary['tiled']:,} of {summary['images']:,} images."
        )
    if capped := summary.get("capped"):
        higher = ", or raise the cap with --set detections=N" if raisable else ""
        remarks.append(
            f"The cap of {summary['cap']} detections was reached in {some(list(capped))}, so their counts may be too "
            f"low. Use smaller tiles with --tile WxH{higher}."
        )
    if others := summary["ignored"]:
        remarks.append(f"Left out, as files of no kind that is read: {some(others, 3)}.")
    faults = list(summary["failed"].values())
    remarks += [f"error: {fault}" for fault in faults[:SHOWN_FAULTS]]
    if len(faults) > SHOWN_FAULTS:
        remarks.append(f"error: {len(faults) - SHOWN_FAULTS:,} more files cannot be read. --json lists them all.")
    return remarks if summary["finished"] else [*remarks, f"Stopped. {summary['out']} holds what was done."]


def _show(summary: dict[str, Any]) -> None:
    from harness.cli.terminal import show

    title = f"{summary['method']} on {summary['images']:,} image{'s' * (summary['images'] != 1)}"
    if "cover" in summary:
        show(title, ["", "mean cover, %"], [[name, f"{share:.2f}"] for name, share in summary["cover"].items()])
    else:
        show(title, ["", "objects"], [[name, f"{count:,}"] for name, count in summary["counts"].items()])
    print(f"\nResults: {summary['out']}")


def predict(
    run: RunFolder,
    inputs: Annotated[list[Path], Argument(metavar="IMAGES...", help="Images, videos, or folders of them.")],
    out: Annotated[
        Path | None, Option(metavar="DIR", help="A new or empty folder. By default predictions, or predictions-2.")
    ] = None,
    write: Annotated[list[Kind] | None, Option(help="Write only this. Repeatable.")] = None,
    threshold: Annotated[
        float | None, Option(metavar="SCORE", help="Count from this score, and not from the one chosen on validation.")
    ] = None,
    tile: Annotated[str, Option(metavar="auto|off|WxH", help="auto cuts up images larger than 4K video.")] = "auto",
    overlap: Annotated[float, Option(metavar="SHARE", help="Of neighbouring tiles, at least.")] = 0.25,
    every: Annotated[int, Option(min=1, metavar="N", help="Take every Nth frame of a video.")] = 1,
    method: MethodFile = None,
    changes: flags.Set = None,
    device: flags.Device = None,
    json: flags.Json = False,
) -> None:
    """Write masks, overlays, COCO JSON and a CSV of cover or counts for your images or video."""
    from harness.files import user_path
    from harness.inference.outputs import check_folder
    from harness.inference.parts import open_parts
    from harness.inference.sources import find_sources
    from harness.inference.survey import Choices, Survey
    from harness.inference.threshold import check_threshold
    from harness.inference.tiles import parse_tiling
    from harness.progress import console
    from harness.suite.plan import parse_changes

    parts, out = open_parts(run, parse_changes(changes or ()), method), out and user_path(out)
    check_threshold(threshold, parts.settings.method.task)
    choices = Choices(threshold, str(parse_tiling(tile, overlap)), overlap, every, write or list(Kind))
    check_folder(out)
    root, sources, others = find_sources(inputs)
    from harness.inference.model import TrainedModel

    with TrainedModel(parts, device) as model:
        summary = Survey(model, choices).run(root, sources, out)
    summary["ignored"] = [str(path.relative_to(root)) for path in others]
    print(jsonlib.dumps(summary, indent=1)) if json else _show(summary)
    for remark in _remarks(summary, hasattr(parts.settings.options, "detections")):
        console.print(remark)
    if summary["failed"] or not summary["finished"]:
        raise Exit(1 if summary["finished"] else 130)


def register(app: Typer) -> None:
    app.command()(predict)
