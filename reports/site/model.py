"""What a leaderboard shows. Ranks and intervals arrive computed."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from reports.model import Interval

Kind = Literal["published", "measured", "rescored"]
Values = dict[str, float | None]


@dataclass
class Entry:
    """One submitted result, or one published score."""

    id: str
    """Safe as a file name, and unique."""
    name: str
    method: str
    """The id of its method's page."""
    kind: Kind
    values: Values
    """Scores in percent, and costs."""
    detail: str = ""
    source: str = ""
    url: str = ""
    notes: list[str] = field(default_factory=list)
    facts: dict[str, str] = field(default_factory=dict)
    interval: Interval | None = None
    seed: int | None = None
    costs_stated: bool = False
    per_class: Values = field(default_factory=dict)
    protocols: Values = field(default_factory=dict)
    verify: str = ""
    repeat: str = ""
    suite: str = ""
    """The text of a suite file that repeats it."""
    files: list[Path] = field(default_factory=list)


@dataclass
class Row:
    """An entry, or the mean of several that differ in their seed alone."""

    entries: list[Entry]
    values: Values
    rank: int | None = None
    shared: bool = False
    """Another row has the same rank."""
    interval: Interval | None = None
    spread: float | None = None
    behind: Interval | None = None
    """Its paired difference from the highest score of its group."""
    rivals: list[tuple[Entry, Interval]] = field(default_factory=list)
    """Its paired differences from the rows around it."""

    @property
    def entry(self) -> Entry:
        return self.entries[0]


@dataclass
class Group:
    """Rows that are ranked together, or that are not ranked at all."""

    title: str
    about: str
    rows: list[Row]
    comparable: bool = True
    """Its scores are of the board's protocol, and so can be drawn on one scale."""

    @property
    def ranked(self) -> bool:
        return self.rows[0].rank is not None


@dataclass
class Board:
    id: str
    section: Literal["submitted", "published", "trial"]
    dataset: str
    task: str
    protocol: str
    metrics: list[str]
    """The first one ranks."""
    groups: list[Group]
    facts: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    about: str = ""
    """The data, and who made it."""

    @property
    def rows(self) -> list[Row]:
        return [row for group in self.groups for row in group.rows]


@dataclass(frozen=True)
class Method:
    id: str
    title: str
    citation: str = ""


@dataclass
class Site:
    boards: list[Board]
    methods: dict[str, Method]
    """By id."""
