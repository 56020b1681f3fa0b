"""`harness profile`."""

from __future__ import annotations

import json as jsonlib
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

from harness.cli import flags

if TYPE_CHECKING:
    pass


class Precision(StrEnum):
    fp32 = "fp32"
    bf16 = "bf16"


def profile(
    method: Annotated[str, Argument(help="A name from `harness methods list`, or a file such as reefnet.py.")],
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
    from harness.engine.profiling import profile_method
    from harness.suite.plan import parse_changes

    given = parse_changes(changes or ())
    costs = profile_method(method, size, classes, preset.value, given, device, precision.value, seconds)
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
        f"{method}: {costs['size']}, {costs['classes']} classes, batch 1, {precision.value}, on {costs['device']}",
        ["", "measured"],
        rows,
    )


def register(app: Typer) -> None:
    app.command()(profile)
