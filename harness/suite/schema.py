"""What a suite file may hold."""

import re
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, ConfigDict, PositiveInt

from harness.data.catalog import OFFICIAL
from harness.describe.schema import Described, Part
from harness.errors import unknown
from harness.recipe import Strict
from harness.settings import Preset
from harness.stats.claims import Claim, PublishedNote

COSTS = ("params", "trainable_params", "gflops", "gflops_full", "fps")
SCORES = {
    "semantic": ("mIoU", "mAcc", "aAcc", "mIoU_validation"),
    "instance": ("mAP", "AP50", "AP75", "APs", "APm", "APl", "mAP_validation"),
}
YOURS = "my-data"
"""The dataset name that stands for the one that the user gives."""


def _millions(value: Any) -> Any:
    match = re.fullmatch(r"(\d+(?:\.\d+)?) ?M", value.strip()) if isinstance(value, str) else None
    return round(float(match[1]) * 1e6) if match else value


def _dataset_name(name: str) -> str:
    if not re.fullmatch(r"\w[\w.-]{0,63}", name):
        raise ValueError("a dataset is named with letters, digits and dashes; give its folder as --data NAME=FOLDER")
    if name not in OFFICIAL and name.lower() in OFFICIAL:
        raise ValueError(unknown("dataset", name, OFFICIAL))
    return name


Number = Annotated[int | float, BeforeValidator(_millions)]
"""`3.72 M` is 3720000."""
DatasetName = Annotated[str, AfterValidator(_dataset_name)]


class _Part(Strict):
    model_config = ConfigDict(coerce_numbers_to_str=True)


class Column(_Part):
    label: str
    dataset: DatasetName
    set: dict[str, Any] = {}


class Row(_Part):
    label: str | None = None
    """By default the method's name."""
    method: str
    about: dict[str, str] = {}
    set: dict[str, Any] = {}
    published: dict[str, Any] = {}
    """By metric; under each column's label where the suite has `columns`."""
    differences: dict[str, str] = {}
    """By column label: why the published score cannot be compared with a run of this row."""
    components: dict[str, Number] = {}
    """Published parameters by part of the network."""
    base: str | None = None
    """The row that this one's change is shown against, where that is not the table's."""
    x: float | None = None
    note: str = ""


class SuiteFile(_Part):
    title: str | None = None
    source: str = ""
    include: list[str] = []
    dataset: DatasetName | None = None
    columns: list[Column] = []
    metrics: list[str] | None = None
    cost_only: bool = False
    base: str | None = None
    chart: str | None = None
    chosen_on_test: bool = False
    """The published scores are those of the best checkpoint on the test set."""
    choose: bool = False
    """Name the best row on validation, within `--max-gflops` and `--min-fps`."""
    epochs_at: PositiveInt | None = None
    """The suite's `epochs` are for this many training images. The number of steps goes with the root of the size."""
    set: dict[str, Any] = {}
    presets: dict[Preset, dict[str, Any]] = {}
    rows: list[Row] = []
    notes: list[str] = []
    claims: list[Claim] = []
    published_notes: list[PublishedNote] = []
    describe: list[Described] = []
    """Datasets to describe, in place of rows."""
    show: list[Part] = []
    """The parts of that description; by default all."""
