"""What a description of datasets is made from."""

from dataclasses import dataclass, field

from reports.datasets.measures import Part
from reports.model import Status


@dataclass(frozen=True)
class Histogram:
    edges: list[float]
    counts: list[int]


@dataclass(frozen=True)
class ClassCount:
    name: str
    images: int
    pixels: int
    pixels_percent: float
    """Of all pixels, unlabelled ones included."""
    objects: int | None
    """None for the background of label images."""
    objects_by_split: dict[str, int]


@dataclass(frozen=True)
class Pair:
    """An image and its annotation."""

    name: str
    width: int
    height: int
    image: str
    """A JPEG file in base 64."""
    mask: str
    """A PNG file in base 64."""
    key: list[tuple[str, tuple[int, int, int]]]
    """The class and colour of what the mask shows."""


@dataclass(frozen=True)
class Statistics:
    """All that is measured of one dataset."""

    name: str
    task: str
    generated: bool
    departures: list[str]
    """How it differs from the official dataset of its name."""
    splits: dict[str, int]
    split_note: str
    """Where the splits are not simply the folder's own."""
    fingerprints: dict[str, str]
    left_out: int
    """Crowds and empty masks, or regions of a few pixels."""
    summary: dict[str, int | float | None]
    """By the keys of MEASURES."""
    classes: list[ClassCount]
    images_by_objects: list[int]
    """How many images have no object, one object, two, and so on."""
    histograms: dict[str, Histogram]
    """`size`, `global_contrast` and `local_contrast` count objects; `red`, `green` and `blue` count images."""
    location: list[list[float]]
    """How many objects cover each place, by row from the top."""
    gallery: list[Pair]
    samples: list[Pair]


@dataclass(frozen=True)
class Entry:
    """One dataset in one table or figure."""

    label: str
    status: Status | None
    """None where there are only published numbers."""
    statistics: Statistics | None = None
    message: str = ""
    published: dict[str, float] = field(default_factory=dict)
    about: dict[str, str] = field(default_factory=dict)
    definitions: dict[str, str] = field(default_factory=dict)
    """By class name, spelled as the data does where it has that class."""


@dataclass(frozen=True)
class Description:
    title: str
    entries: list[Entry]
    parts: list[Part]
    source: str = ""
    notes: list[str] = field(default_factory=list)

    @property
    def measured(self) -> list[tuple[Entry, Statistics]]:
        return [(entry, entry.statistics) for entry in self.entries if entry.statistics]


@dataclass(frozen=True)
class DatasetReport:
    title: str
    command: str
    descriptions: list[Description]
