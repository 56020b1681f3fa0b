"""What a report is made from."""

from dataclasses import dataclass, field
from typing import Any, Literal

Status = Literal["planned", "done", "cached", "failed", "blocked"]
Values = dict[str, float | None]
"""By metric: `mIoU`, `mAP`, `AP50` and other scores in percent, `params` as a count, `gflops`, `fps`."""


@dataclass(frozen=True)
class Interval:
    """A value within its 95% interval."""

    value: float
    low: float
    high: float
    covers: str = "test images"
    """The sources of noise."""

    @property
    def excludes_zero(self) -> bool:
        return self.low > 1e-9 or self.high < -1e-9


@dataclass(frozen=True)
class Pairing:
    """A row's number minus another's, on the same test images."""

    against: str
    interval: Interval
    published: float | None = None
    """The same difference between the published numbers."""


@dataclass(frozen=True)
class Claim:
    text: str
    where: str
    column: str
    metric: str
    row: str
    verdict: str
    evidence: str | None
    """Which way results under another protocol lean."""
    reason: str
    comparisons: list[Pairing] = field(default_factory=list)


@dataclass(frozen=True)
class Remark:
    """A fact about published numbers."""

    text: str
    source: str
    cells: frozenset[tuple[str, str, str]]
    """Each is a row's label, a column's label and a metric."""


@dataclass(frozen=True)
class Scene:
    """One test image as a JPEG, with pictures to lay over it. One that was not stored is empty or absent."""

    name: str
    size: tuple[int, int]
    image: bytes
    truth: bytes
    predictions: dict[str, bytes]
    """By row label, as are the next two."""
    scores: dict[str, float | None] = field(default_factory=dict)
    features: dict[str, dict[str, bytes]] = field(default_factory=dict)
    """Heat maps by name."""


Order = list[tuple[int, int, float]]
"""For each scene: its index in the gallery, its place among all test images from 1, and the value behind that."""


@dataclass(frozen=True)
class Gallery:
    """Some test images of a column, with each row's prediction."""

    rows: list[str]
    scenes: list[Scene]
    """In the order of the split."""
    total: int
    """How many test images there are."""
    spaced: list[str] = field(default_factory=list)
    """The names of a few that lie evenly over the split."""
    metric: str = ""
    """Of the scenes' scores."""
    colours: dict[str, str] = field(default_factory=dict)
    """The `#rrggbb` of each class."""
    worst: dict[str, Order] = field(default_factory=dict)
    """By row label, from the lowest score up."""
    disputed: dict[tuple[str, str], Order] = field(default_factory=dict)
    """By pair of rows, from the largest percentage of pixels that they label differently."""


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
    intervals: dict[str, Interval] = field(default_factory=dict)
    """By metric, or by the name of another protocol."""
    rank: int | None = None
    """In its column, by mIoU or mAP. Rows that cannot be told apart share one."""
    paired: Pairing | None = None
    """In that score, against the row's base, or else against the column's highest."""
    chosen: bool | None = None
    """Whether it is the best on validation within the limits, where a choice is asked for."""
    left_out: str = ""
    """Why it could not be chosen."""
    differences: list[str] = field(default_factory=list)
    """Each way in which this measurement departs from the paper's. With any, the two are not comparable."""
    other_network: bool = False
    """One of those differences changes the network or its input size, so that its costs are not comparable either."""
    message: str = ""
    """Why it failed, is blocked or has no result, with the remedy. May have several lines."""
    per_class: Values = field(default_factory=dict)
    protocols: Values = field(default_factory=dict)
    """The same predictions' headline score under other protocols, by name. Never to be ranked against each other."""
    components: dict[str, int] = field(default_factory=dict)
    """Measured parameters by part of the network."""
    published_components: dict[str, int] = field(default_factory=dict)
    curves: Curves = field(default_factory=Curves)
    analysis: dict[str, Any] = field(default_factory=dict)
    """The first seed's `confusion`, `pr_curves`, `errors`, `sizes` and `conditions`, as its result stores them."""
    device: str = ""
    """On which its FPS was timed."""
    stale: list[str] = field(default_factory=list)
    """Each way in which running it today could give another result."""
    command: str = ""
    """Repeats this result alone."""
    details: dict[str, str] = field(default_factory=dict)
    """Run folder, hardware, versions, how FPS was timed."""
    settings: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Column:
    label: str
    data: str = ""
    """What was really used: its name, split sizes and protocol."""
    generated: bool = False
    on_validation: bool = False
    """The validation split stands in for the test split."""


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
    claims: list[Claim] = field(default_factory=list)
    remarks: list[Remark] = field(default_factory=list)
    choices: list[str] = field(default_factory=list)
    """Sentences that name the best row on validation."""
    galleries: dict[str, Gallery] = field(default_factory=dict)
    """By column label."""


@dataclass(frozen=True)
class Report:
    title: str
    preset: str
    command: str
    tables: list[Table]
    export_command: str = ""
    """Writes this report again, in the format that is added to it."""
    grid_command: str = ""
    """The same without `--only`, to which the viewer adds its rows and images."""
    links: dict[str, str] = field(default_factory=dict)
    """The names of files beside this one, by title."""
