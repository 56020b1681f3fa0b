"""A checked table, and the files that its rows come from."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from harness.data.catalog import GENERATED, OFFICIAL
from harness.errors import InputError, unknown
from harness.filemethod.model import sources_of
from harness.filemethod.named import named_method
from harness.files import user_path
from harness.method import Method, Task
from harness.settings import PATH_KEYS, Change, Layer
from harness.stats.claims import check_statements
from harness.suite.document import Document, Location
from harness.suite.schema import COSTS, SCORES, Column, Number, SuiteFile

_DEFAULT_METRICS = {"semantic": ["params", "gflops", "fps", "mIoU"], "instance": ["mAP", "AP50", "AP75"]}
_ADDED = ("rows", "notes", "claims", "published_notes")
_NUMBER: TypeAdapter[int | float] = TypeAdapter(Number, config={"allow_inf_nan": False})


@dataclass(frozen=True)
class Origin:
    """One suite file."""

    spec: SuiteFile
    document: Document
    folder: Path

    def changes(self, method: Method, values: dict[str, Any], *location: str | int) -> Layer:
        """The settings written at a location. Paths in them start from the suite's folder."""
        paths = [key for key, value in values.items() if key in PATH_KEYS or method.options.is_path(key, value)]
        return {
            key: Change(self._anchored(value) if key in paths else value, self.document.place(*location, key))
            for key, value in values.items()
        }

    def _anchored(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {role: self._anchored(each) for role, each in value.items()}
        is_path = isinstance(value, str) and value.lower() not in ("true", "false", "yes", "no", "on", "off")
        return self.folder / user_path(value) if is_path else value

    def entries(self, *known: Method) -> list["Entry"]:
        """Each method is read once, however many rows name it."""
        found = {method.name: method for method in known}
        for index, row in enumerate(self.spec.rows):
            if row.method not in found:
                found[row.method] = named_method(row.method, self.document.place("rows", index, "method"), self.folder)
        return [Entry(self, index, found[row.method]) for index, row in enumerate(self.spec.rows)]


@dataclass(frozen=True)
class Entry:
    """Where a row is written, and its method."""

    origin: Origin
    index: int
    method: Method

    def place(self, *location: str | int) -> str:
        return self.origin.document.place("rows", self.index, *location)


@dataclass(frozen=True)
class Table:
    """The rows of one suite file, and those that other files add to them."""

    name: str
    title: str
    task: Task
    metrics: list[str]
    columns: list[Column]
    labels: list[str]
    published: list[dict[str, dict[str, float]]]
    """By row, column label and metric."""
    spec: SuiteFile
    """With what other files add. Each row's `method` is the method's name."""
    origin: Origin
    entries: list[Entry]
    """By row."""


def make_table(name: str, origin: Origin, *known: Method) -> Table:
    """`known` are methods that rows may call by name, though they are not installed."""
    spec, document = origin.spec, origin.document
    if bool(spec.dataset) == bool(spec.columns):
        raise InputError(f"{document.place('columns')}: give either one `dataset:` or a list of `columns:`.")
    columns = spec.columns or [column_for(spec.dataset or GENERATED)]
    for index, column in enumerate(columns):
        if any(column.label == each.label for each in columns[:index]):
            raise InputError(_twice("columns", column.label, document.place("columns", index)))
    entries = origin.entries(*known)
    first = entries[0].method
    others = [(each.dataset, OFFICIAL[each.dataset].task) for each in columns if each.dataset in OFFICIAL]
    for entry in entries:
        for other, task in [*others, (first.name, first.task)]:
            if task != entry.method.task:
                raise InputError(
                    f"{entry.place('method')}: {entry.method.name} is for {entry.method.task} segmentation and "
                    f"{other} for {task}. Give each task its own suite, and join them with `include:`."
                )
    bare = spec.model_copy(update={key: [] for key in _ADDED})
    metrics = _DEFAULT_METRICS[first.task]
    return with_rows(Table(name, spec.title or name, first.task, metrics, columns, [], [], bare, origin, []), entries)


def column_for(dataset: str) -> Column:
    return Column(label=OFFICIAL[dataset].title if dataset in OFFICIAL else dataset, dataset=dataset)


def with_rows(table: Table, entries: Sequence[Entry]) -> Table:
    """With rows of one file, and what that file says of the table."""
    spec, document = entries[0].origin.spec, entries[0].origin.document
    rows = [spec.rows[entry.index].model_copy(update={"method": entry.method.name}) for entry in entries]
    labels, columns = list(table.labels), [column.label for column in table.columns]
    for entry, row in zip(entries, rows, strict=True):
        if (label := row.label or row.method) in labels:
            raise InputError(_twice("rows", label, entry.place()))
        labels.append(label)
    _check_files([*table.entries, *entries])
    for entry, row in zip(entries, rows, strict=True):
        if row.base is not None:
            _check_name("row", row.base, labels, document, ("rows", entry.index, "base"))
        for label in row.differences:
            _check_name("column", label, columns, document, ("rows", entry.index, "differences"))
    if spec.base is not None:
        _check_name("row", spec.base, labels, document, ("base",))
    valid = (*COSTS, *SCORES[table.task])
    for index, metric in enumerate(spec.metrics or ()):
        _check_name("metric", metric, valid, document, ("metrics", index))
    check_statements(spec.claims, spec.published_notes, labels, columns, valid, document)
    added = {key: [*getattr(table.spec, key), *(rows if key == "rows" else getattr(spec, key))] for key in _ADDED}
    return replace(
        table,
        metrics=table.metrics if spec.metrics is None else spec.metrics,
        labels=labels,
        published=[*table.published, *(_published(table, entry, valid) for entry in entries)],
        spec=table.spec.model_copy(update={**added, "base": spec.base or table.spec.base}),
        entries=[*table.entries, *entries],
    )


def _check_files(entries: Sequence[Entry]) -> None:
    """Runs are known by their method's name, so one file's results could be taken for the other's."""
    files: dict[str, Path] = {}
    for entry in entries:
        if sources := sources_of(entry.method.options):
            path = sources.root / sources.entry
            if files.setdefault(entry.method.name, path) != path:
                raise InputError(
                    f"{entry.place('method')}: {path} and {files[entry.method.name]} would both be the method "
                    f"'{entry.method.name}'. Rename one of the files."
                )


def _twice(kind: str, label: str, place: str) -> str:
    return f"{place}: two {kind} are labelled '{label}'. Give each its own `label:`."


def _check_name(kind: str, name: str, valid: Iterable[str], document: Document, location: Location) -> None:
    if name not in valid:
        raise InputError(f"{document.place(*location)}: {unknown(kind, name, valid)}")


def _published(table: Table, entry: Entry, metrics: tuple[str, ...]) -> dict[str, dict[str, float]]:
    spec, columns, document = table.spec, table.columns, entry.origin.document
    given, here = entry.origin.spec.rows[entry.index].published, ("rows", entry.index, "published")
    cells: dict[str, dict[str, float]] = {column.label: {} for column in columns}
    for label, values in given.items() if spec.columns else [(columns[0].label, given)]:
        location: Location = (*here, label) if spec.columns else here
        _check_name("column", label, cells, document, location)
        if not isinstance(values, dict):
            raise InputError(
                f"{document.place(*location)}: write a column's numbers by metric: {{{metrics[5]}: 50.0}}."
            )
        for metric, value in values.items():
            _check_name("metric", metric, metrics, document, (*location, metric))
            try:
                cells[label][metric] = _NUMBER.validate_python(value)
            except ValidationError:
                place = document.place(*location, metric)
                raise InputError(
                    f"{place}: {metric} cannot be {value!r}. Write a number such as 80.57 or 3.72 M."
                ) from None
    return cells
