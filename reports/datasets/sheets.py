"""The tables of a description, as text that any format can set."""

from dataclasses import dataclass
from textwrap import fill
from typing import Literal, NamedTuple

from reports.datasets.measures import MEASURES, Part
from reports.datasets.model import Description, Entry, Statistics

_KINDS: tuple[Literal["measured", "published"], ...] = ("measured", "published")


class Heading(NamedTuple):
    text: str
    kind: Literal["about", "measured", "published"]


@dataclass(frozen=True)
class Sheet:
    corner: str
    headings: list[Heading]
    rows: list[list[str]]
    """Each starts with its label."""
    title: str = ""

    @property
    def compares(self) -> bool:
        """Whether it has published numbers, so that each column must say which kind it holds."""
        return any(heading.kind == "published" for heading in self.headings)

    def titles(self, width: int = 0) -> list[str]:
        """With a width, each is broken into lines."""
        named = [f"{text} ({kind})" if self.compares and kind != "about" else text for text, kind in self.headings]
        return [self.corner, *(fill(each, width, break_long_words=False) if width else each for each in named)]


def _cell(entry: Entry, key: str, kind: str) -> str:
    """A published number keeps the digits that it was given with."""
    form = MEASURES[key].form
    if kind == "published":
        return f"{entry.published[key]:,}{'%' * form.endswith('%')}" if key in entry.published else ""
    value = entry.statistics.summary[key] if entry.statistics else None
    return "" if value is None else form.format(value)


def _sheet(corner: str, labels: list[str], columns: list[tuple[Heading, list[str]]], title: str = "") -> list[Sheet]:
    """Without its empty columns and rows; nothing if all are."""
    columns = [(heading, cells) for heading, cells in columns if any(cells)]
    rows = [[label, *(cells[index] for _, cells in columns)] for index, label in enumerate(labels)]
    rows = [row for row in rows if any(row[1:])]
    return [Sheet(corner, [heading for heading, _ in columns], rows, title)] if rows else []


def _overview(entries: list[Entry], keys: list[str]) -> list[Sheet]:
    about = dict.fromkeys(heading for entry in entries for heading in entry.about)
    columns = [(Heading(text, "about"), [entry.about.get(text, "") for entry in entries]) for text in about]
    for key in keys:
        for kind in _KINDS:
            columns.append((Heading(MEASURES[key].heading, kind), [_cell(entry, key, kind) for entry in entries]))
    return _sheet("Dataset", [label(entry) for entry in entries], columns)


def _measures(entries: list[Entry], keys: list[str]) -> list[Sheet]:
    if not any(key in entry.published for entry in entries for key in keys):  # These mean little at other sizes.
        keys = [key for key in keys if not key.startswith("places_")]
    headings = [
        (entry, heading)
        for entry in entries
        for heading in (Heading(label(entry), "measured"), Heading(entry.label, "published"))
    ]
    columns = [(heading, [_cell(entry, key, heading.kind) for key in keys]) for entry, heading in headings]
    return _sheet("", [MEASURES[key].heading for key in keys], columns)


def _classes(entry: Entry) -> list[Sheet]:
    found = {each.name: each for each in entry.statistics.classes} if entry.statistics else {}
    names = list(dict.fromkeys([*entry.definitions, *found]))
    columns: dict[str, dict[str, str]] = {}
    for name, each in found.items():
        share = "<0.01%" if 0 < each.pixels_percent < 0.005 else f"{each.pixels_percent:.2f}%"
        cells = {"Images": f"{each.images:,}", "Pixels": share}
        cells["Objects"] = "" if each.objects is None else f"{each.objects:,}"
        cells |= {f"in {split}": f"{count:,}" for split, count in each.objects_by_split.items()}
        for text, cell in cells.items():
            columns.setdefault(text, {})[name] = cell
    named = {Heading("Covers", "about"): entry.definitions}
    named |= {Heading(text, "measured"): cells for text, cells in columns.items()}
    filled = [(heading, [cells.get(name, "") for name in names]) for heading, cells in named.items()]
    return _sheet("Class", names, filled, label(entry))


def label(entry: Entry) -> str:
    """It goes on every table and chart, so that none passes for the official data when it is cut from the page."""
    found = entry.statistics
    if not found or not found.departures:
        return entry.label
    return f"{entry.label} ({'generated' if found.generated else 'unofficial'} data)"


def sheets(description: Description, part: Part) -> list[Sheet]:
    if part == "classes":
        return [sheet for entry in description.entries for sheet in _classes(entry)]
    keys = [key for key, measure in MEASURES.items() if measure.part == part]
    return (_overview if part == "overview" else _measures)(description.entries, keys)


def _provenance(found: Statistics) -> str:
    splits = ", ".join(f"{count:,} {split}" for split, count in found.splits.items())
    sentences = [f"{splits} images" + (f" ({found.split_note})" if found.split_note else "")]
    if semantic := found.task == "semantic":
        sentences.append(f"An object is a connected region of a class other than {found.classes[0].name}")
    if found.left_out:
        sentences.append(f"{'Specks' if semantic else 'Crowds and empty masks'} left out: {found.left_out:,}")
    return ". ".join(sentences) + "."


def caveats(description: Description) -> list[tuple[str, str]]:
    """Why the numbers are not those of the dataset that they are named after, each with its heading."""
    found = []
    for entry, statistics in description.measured:
        heading = "Not comparable with the published numbers" if entry.published else "Not the official data"
        if statistics.departures:
            found.append((heading, f"{entry.label}: {'; '.join(statistics.departures)}."))
        if entry.message:
            found.append(("An earlier measurement", f"{entry.label}: {entry.message}"))
    return found


def remarks(description: Description) -> list[tuple[str, str]]:
    """What was measured, and the suite's notes."""
    data = [(entry.label, _provenance(found)) for entry, found in description.measured]
    return data + [("Note", note) for note in description.notes]
