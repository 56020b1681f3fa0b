"""The flags that several commands share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Option


class PresetName(StrEnum):
    paper = "paper"
    quick = "quick"
    smoke = "smoke"


class Place(StrEnum):
    local = "local"
    slurm = "slurm"


Preset = Annotated[
    PresetName,
    Option(
        help="paper: as published. quick: small inputs and short schedules. smoke: tiny networks on generated data."
    ),
]
Only = Annotated[
    list[str] | None, Option(metavar="NAME", help="Keep only this method, row, dataset or column. Repeatable.")
]
Data = Annotated[list[str] | None, Option(metavar="NAME=PATH", help="The folder of a dataset. Repeatable.")]
Set = Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change a setting. Repeatable.")]
Seeds = Annotated[int, Option(min=1, max=100, metavar="N", help="Train each row with this many seeds.")]
Device = Annotated[str | None, Option(metavar="cpu|cuda[:N]", help="By default a GPU, or else the CPU.")]
Devices = Annotated[
    str | None,
    Option(metavar="cpu[:N]|cuda[:N,M]", help="By default every GPU, or else the CPU for short work."),
]
PerJob = Annotated[int, Option(min=1, max=64, metavar="N", help="Share each job's batch among this many devices.")]
On = Annotated[Place, Option(help="slurm submits the jobs and returns; the same command later collects them.")]
Site = Annotated[Path | None, Option(metavar="FILE", help="The cluster's resources; by default slurm.yaml.")]
CheckpointSeconds = Annotated[float, Option(min=0, metavar="S", help="The time between two checkpoints.")]
TensorBoard = Annotated[bool, Option("--tensorboard", help="Also write each run's curves for TensorBoard.")]
MaxGflops = Annotated[float | None, Option(min=0, metavar="G", help="Name the best on validation within this cost.")]
MinFps = Annotated[float | None, Option(min=0, metavar="F", help="Name the best on validation that is this fast.")]
MaybeOut = Annotated[Path | None, Option("--out", metavar="DIR", help="Where the runs are kept; by default runs.")]
Out = Annotated[Path, Option(metavar="DIR", help="Where runs and reports are kept.")]
Holdout = Annotated[
    float | None, Option(metavar="FRACTION", help="Carve a validation split from training, where the data has none.")
]
DryRun = Annotated[bool, Option("--dry-run", help="Show the plan and what is cached. Needs no data or weights.")]
CostOnly = Annotated[bool, Option("--cost-only", help="Parameters, GFLOPs and FPS alone, with no training.")]
Json = Annotated[bool, Option("--json", help="Print one JSON document instead of tables.")]


def data_folders(texts: list[str] | None) -> dict[str, Path]:
    if not texts:
        return {}
    from harness.files import user_path
    from harness.suite.plan import split_pair

    pairs = (split_pair(text, "--data", "NAME=FOLDER") for text in texts)
    return {name: user_path(folder) for name, folder in pairs}
