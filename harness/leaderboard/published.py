"""Boards of published numbers: those of the packaged suites, and later ones."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from harness.data.catalog import OFFICIAL, official_labels
from harness.leaderboard.folder import validated
from harness.leaderboard.names import Ids
from harness.recipe import Strict
from harness.scoring.scores import HEADLINE
from harness.stats.claims import PublishedNote
from harness.suite.document import read
from harness.suite.load import PACKAGED, load_suite
from harness.suite.schema import Number
from harness.suite.table import Table
from reports.site import model

SHOWN = ("mIoU", "mAP", "AP50", "AP75", "params", "gflops")
RANKED, ABLATIONS, APART = "Methods", "Ablations", "Under other protocols"
_ABOUT = {
    RANKED: "In the order of the stated scores. Without predictions, no difference between them can be tested.",
    ABLATIONS: "Variants from the papers' own ablations, which are not ranked.",
    APART: "Each was scored in another way than the rows above, and they are neither ranked nor comparable.",
}


class _Score(Strict):
    dataset: str
    classes: str = "default"
    values: dict[str, float]
    difference: str = ""


class _Later(Strict):
    name: str
    method: str = ""
    about: str = ""
    source: str
    url: str = ""
    note: str = ""
    params: Number | None = None
    scores: list[_Score]


class _File(Strict):
    titles: dict[str, str]
    later: list[_Later]


@cache
def _file() -> _File:
    path = Path(__file__).with_name("published.yaml")
    return validated(_File, read(path).data, path)


def method_title(method: str) -> str:
    return _file().titles.get(method, method)


def method_key(text: str) -> str:
    """`UWSegFormer` and `uwsegformer` are one method."""
    names = {each.casefold(): key for key, title in _file().titles.items() for each in (key, title)}
    return names.get(text.casefold(), text)


@dataclass
class _Draft:
    groups: dict[str, list[model.Entry]] = field(default_factory=lambda: defaultdict(list))
    notes: list[str] = field(default_factory=list)


def _worded(note: PublishedNote) -> str:
    return f"{note.text} (Source: {note.source.removesuffix('.')}.)"


@cache
def _tables() -> list[Table]:
    """The comparisons of methods come first, so that a score that an ablation repeats is listed as theirs."""
    tables = {each.name: each for path in sorted(PACKAGED.glob("*/*.yaml")) for each in load_suite(path).tables}
    return sorted(tables.values(), key=lambda table: (table.spec.base is not None, -len(table.labels)))


def _add_table(table: Table, drafts: dict[tuple[str, str, bool], _Draft], ids: Ids, methods: Ids) -> None:
    spec, headline = table.spec, HEADLINE[table.task]
    for column in (each for each in table.columns if each.dataset in OFFICIAL):
        classes = (spec.set | column.set).get("classes", "default")
        for row, label, cells in zip(spec.rows, table.labels, table.published, strict=True):
            if headline not in (values := cells[column.label]):
                continue
            draft = drafts[column.dataset, classes, spec.chosen_on_test]
            notes = [
                each for each in spec.published_notes if any(each.concerns(label, column.label, m) for m in values)
            ]
            if not draft.groups:  # A board's first table speaks for the board.
                draft.notes = [_worded(note) for note in notes if not note.rows]
            own = [text for text in map(_worded, notes) if text not in draft.notes]
            method, listed = methods.of(row.method), (each for group in draft.groups.values() for each in group)
            same = [each for each in listed if (each.method, each.values[headline]) == (method, values[headline])]
            if same and (label in (spec.base, same[0].name) or not row.set):
                same[0].values = {**values, **same[0].values}
                same[0].facts["Also in"] = "; ".join(filter(None, [same[0].facts.get("Also in"), spec.source]))
                continue
            name = f"{method_title(row.method)}, {label}" if spec.base else label
            about = ", ".join(f"{text} epochs" if key == "Epochs" else text for key, text in row.about.items())
            difference = row.differences.get(column.label, "")
            detail = difference[:1].upper() + difference[1:] or about.replace("none", "no encoder")
            id = ids.new(f"published-{column.dataset}-{classes}-{name}".replace("-default", ""))
            entry = model.Entry(id, name, method, "published", dict(values), detail, spec.source, notes=own)
            draft.groups[APART if difference else ABLATIONS if spec.base else RANKED].append(entry)


def _add_later(drafts: dict[tuple[str, str, bool], _Draft], ids: Ids, methods: Ids) -> None:
    for later in _file().later:
        for score in later.scores:
            draft = next(each for key, each in drafts.items() if key[:2] == (score.dataset, score.classes))
            values: model.Values = {**score.values, **({"params": later.params} if later.params else {})}
            id = ids.new(f"published-{score.dataset}-{score.classes}-{later.name}".replace("-default", ""))
            method, detail = methods.of(later.method or later.name), score.difference or later.about
            entry = model.Entry(id, later.name, method, "published", values, detail, later.source, later.url)
            entry.notes += filter(None, [later.note])
            draft.groups[APART if score.difference else RANKED].append(entry)


def _group(title: str, entries: list[model.Entry], headline: str) -> model.Group:
    rows = [model.Row([entry], entry.values) for entry in entries]
    if title != APART:
        rows.sort(key=lambda row: -(row.values[headline] or 0))
    scores = [row.values[headline] for row in rows]
    for row, score in zip(rows, scores, strict=True) if title == RANKED else ():
        row.rank, row.shared = scores.index(score) + 1, scores.count(score) > 1
    return model.Group(title, _ABOUT[title], rows, comparable=title != APART)


def published_boards(boards: Ids, ids: Ids, methods: Ids) -> Iterator[model.Board]:
    drafts: dict[tuple[str, str, bool], _Draft] = defaultdict(_Draft)
    for table in _tables():
        _add_table(table, drafts, ids, methods)
    _add_later(drafts, ids, methods)
    for name, classes, chosen_on_test in sorted(drafts, key=lambda key: list(OFFICIAL).index(key[0])):
        draft, official = drafts[name, classes, chosen_on_test], OFFICIAL[name]
        kind = "class-agnostic" if classes == "agnostic" else "multi-class"
        semantic = official.task == "semantic"
        protocol = official_labels(name, classes).protocols[0].name if semantic else f"COCO mask AP, {kind}"
        groups = [_group(each, draft.groups[each], HEADLINE[official.task]) for each in _ABOUT if draft.groups[each]]
        yield model.Board(
            boards.new(f"{name}-{'' if semantic else kind}-published"),
            "published",
            official.title,
            official.task,
            protocol + ", checkpoint chosen on test" * chosen_on_test,
            [key for key in SHOWN if any(key in row.values for group in groups for row in group.rows)],
            groups,
            [f"{count:,} {split} images".replace("all ", "") for split, count in official.sizes.items()],
            draft.notes,
        )
