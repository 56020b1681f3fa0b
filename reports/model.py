"""What a report is made from."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

Status = Literal["planned", "done", "cached", "failed", "blocked"]
Values = dict[str, float | None]
"""By metric: `mIoU`, `mAP`, `AP50` and other scores in percent, `params` as a count, `gflops`, `fps`."""


@dataclass(frozen=True)
class Example:
    """One test image as three JPEG files of the same size."""

    name: str
    image: Path
    truth: Path
    prediction: Path


@dataclass(frozen=True)
class Curves:
    """Each series is a list of (optimiser step, value)."""

    losses: dict[str, list[tuple[int, float]]] = field(default_factory=dict)
    """`loss` is the total, and the others are its terms."""
    scores: dict[str, list[tuple[int, float]]] = field(default_factory=dict)
    """Such as `validation mIoU`."""


@dataclass(frozen=True)
class Result:
    """One row of a table under one of its dataset columns."""

    status: Status
    published: Values = field(default_factory=dict)
    measured: Values = field(default_factory=dict)
    """The mean over seeds. It may hold more metrics than the table shows, or only costs."""
    spread: Values = field(default_factory=dict)
    """The standard deviation over seeds, where there are several."""
    seeds: int = 1
    differences: list[str] = field(default_factory=list)
    """Each way in which this measurement departs from the paper's. With any, the two are not comparable."""
    other_network: bool = False
    """One of those differences changes the network or its input size, so that its costs are not comparable either."""
    message: str = ""
    """Why it failed or is blocked, with the remedy. May have several lines."""
    per_class: Values = field(default_factory=dict)
    protocols: Values = field(default_factory=dict)
    """The same predictions' headline score under other protocols, by name. Never to be ranked against each other."""
    components: dict[str, int] = field(default_factory=dict)
    """Measured parameters by part of the network."""
    published_components: dict[str, int] = field(default_factory=dict)
    curves: Curves = field(default_factory=Curves)
    examples: list[Example] = field(default_factory=list)
    """The same images for every row of a column."""
    details: dict[str, str] = field(default_factory=dict)
    """Run folder, hardware, versions, how FPS was timed, the command that repeats it."""
    settings: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Column:
    label: str
    data: str = ""
    """What was really used: its name, split sizes and protocol."""
    generated: bool = False
    colours: dict[str, str] = field(default_factory=dict)
    """The `#rrggbb` of each class in the examples."""


@dataclass(frozen=True)
class Row:
    label: str
    method: str
    results: dict[str, Result]
    """By column label. `--only` may leave columns out."""
    about: dict[str, str] = field(default_factory=dict)
    """The paper's descriptive cells, such as the backbone, by heading."""
    note: str = ""
    x: float | None = None
    """Its place on the horizontal axis, where the table is a chart."""
    base: str | None = None
    """The label of the row that its change is shown against, in place of the table's."""


@dataclass(frozen=True)
class Table:
    title: str
    source: str
    """Where the published numbers come from."""
    metrics: list[str]
    """Those that the paper's table shows, in its order. Empty for a table of parameters by component."""
    columns: list[Column]
    rows: list[Row]
    base: str | None = None
    """In an ablation, the label of the row that each change is shown against."""
    chart: str | None = None
    """Where the paper has a line chart, the title of its horizontal axis."""
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Report:
    title: str
    preset: str
    command: str
    tables: list[Table]
