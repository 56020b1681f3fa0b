"""Finding suite files, checking them, and following their includes."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from harness.data.catalog import GENERATED, OFFICIAL
from harness.errors import InputError, unknown
from harness.files import user_path
from harness.method import Task
from harness.registry import find_method
from harness.settings import PATH_KEYS, Change, Layer, explain
from harness.stats.claims import Claim, PublishedNote, check_statements
from harness.suite.document import Document, Location, read
from harness.suite.schema import COSTS, SCORES, Column, Number, Row, SuiteFile

PACKAGED = Path(str(files("suites"))).resolve()
MAX_INCLUDE_DEPTH = 8
_DEFAULT_METRICS = {"semantic": ["params", "gflops", "fps", "mIoU"], "instance": ["mAP", "AP50", "AP75"]}
_PARTS = {"rows": Row, "columns": Column, "claims": Claim, "published_notes": PublishedNote}
_NUMBER: TypeAdapter[int | float] = TypeAdapter(Number, config={"allow_inf_nan": False})


@dataclass(frozen=True)
class Table:
    """One checked suite file that has rows."""

    name: str
    title: str
    task: Task
    metrics: list[str]
    columns: list[Column]
    labels: list[str]
    published: list[dict[str, dict[str, float]]]
    """By row, column label and metric."""
    spec: SuiteFile
    document: Document
    folder: Path

    def changes(self, values: dict[str, Any], *location: str | int) -> Layer:
        """The settings written at a location. Paths in them start from the suite's folder."""
        return {
            key: Change(self._anchored(value) if key in PATH_KEYS else value, self.document.place(*location, key))
            for key, value in values.items()
        }

    def _anchored(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {role: self._anchored(each) for role, each in value.items()}
        is_path = isinstance(value, str) and value.lower() not in ("true", "false", "yes", "no", "on", "off")
        return self.folder / user_path(value) if is_path else value


@dataclass(frozen=True)
class Suite:
    name: str
    title: str
    tables: list[Table]


def find_suite(path: Path, beside: Path = Path()) -> Path:
    """`suites/...` means the packaged file when there is none at that place."""
    packaged = PACKAGED.parent / path
    for candidate in (beside / path, *([packaged] if path.parts[:1] == ("suites",) else [])):
        if candidate.is_file():
            return candidate
    nearby = [str(file.relative_to(PACKAGED.parent)) for file in PACKAGED.rglob("*.yaml")]
    raise InputError(unknown("suite file", path, [*nearby, *map(str, (beside / path).parent.glob("*.y*ml"))]))


def load_suite(path: Path) -> Suite:
    tables: dict[Path, Table | None] = {}
    path = find_suite(path)
    title = _collect(path, tables, ())
    return Suite(_name_of(path), title, [table for table in tables.values() if table])


def _name_of(path: Path) -> str:
    resolved = path.resolve()
    return resolved.relative_to(PACKAGED).with_suffix("").as_posix() if resolved.is_relative_to(PACKAGED) else path.stem


def _collect(path: Path, tables: dict[Path, Table | None], above: tuple[Path, ...]) -> str:
    """Add the tables of a file and its includes, each once, and give its title."""
    document = read(path)
    spec = validate(document)
    above = (*above, path.resolve())
    for index, name in enumerate(spec.include):
        place = document.place("include", index)
        try:
            included = find_suite(Path(name), path.parent)
        except InputError as error:
            raise InputError(f"{place}: {error}") from None
        if included.resolve() in above or len(above) > MAX_INCLUDE_DEPTH:
            raise InputError(f"{place}: includes form a circle or go past {MAX_INCLUDE_DEPTH} levels. Remove this one.")
        if included.resolve() not in tables:
            _collect(included, tables, above)
    if not spec.rows and (stray := sorted(spec.model_fields_set - {"title", "include"}) or not spec.include):
        cause = f"'{stray[0]}' applies only to a file's own rows" if isinstance(stray, list) else "it includes nothing"
        raise InputError(f"{document.name}: the suite has no rows, and {cause}. List methods under `rows:`.")
    tables[above[-1]] = make_table(_name_of(path), spec, document, path.parent) if spec.rows else None
    return spec.title or path.stem


def validate(document: Document) -> SuiteFile:
    if not isinstance(document.data, dict):
        raise InputError(
            f"{document.name} is not a suite. Start it with keys such as `title:`, `dataset:` and `rows:`."
        )
    try:
        return SuiteFile.model_validate(document.data)
    except ValidationError as error:
        first = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
        location = tuple(part for part in first["loc"] if part != "[key]")
        if first["type"] == "extra_forbidden":
            model = _PARTS.get(str(location[0]), SuiteFile)
            message = unknown("key", location[-1], model.model_fields)  # type: ignore[attr-defined]
            message += " A setting goes under `set:`." if "Choose" in message else ""
        elif first["type"] == "missing":
            message = f"'{location[-1]}' is missing. Add it."
        elif first["type"] == "model_type":
            example = {"rows": "method", "columns": "dataset"}.get(str(location[0]), "text")
            message = f"each of the {location[0]} needs keys, such as `{example}:`."
        else:
            message = f"{next(part for part in reversed(location) if isinstance(part, str))}: {explain(first)}"
        raise InputError(f"{document.place(*location)}: {message}") from None


def make_table(name: str, spec: SuiteFile, document: Document, folder: Path) -> Table:
    if bool(spec.dataset) == bool(spec.columns):
        raise InputError(f"{document.place('columns')}: give either one `dataset:` or a list of `columns:`.")
    dataset = spec.dataset or GENERATED
    title = OFFICIAL[dataset].title if dataset in OFFICIAL else dataset
    columns = spec.columns or [Column(label=title, dataset=dataset)]
    methods = [find_method(row.method, document.place("rows", i, "method")) for i, row in enumerate(spec.rows)]
    task = methods[0].task
    for index, method in enumerate(methods):
        others = [(each.dataset, OFFICIAL[each.dataset].task) for each in columns if each.dataset in OFFICIAL]
        for other, its_task in [*others, (methods[0].name, task)]:
            if its_task != method.task:
                raise InputError(
                    f"{document.place('rows', index, 'method')}: {method.name} is for {method.task} segmentation and "
                    f"{other} for {its_task}. Give each task its own suite, and join them with `include:`."
                )
    labels = [row.label or row.method for row in spec.rows]
    for key, names in (("rows", labels), ("columns", [column.label for column in columns])):
        for label, count in Counter(names).items():
            if count > 1:
                place = document.place(key, names.index(label, names.index(label) + 1))
                raise InputError(f"{place}: two {key} are labelled '{label}'. Give each its own `label:`.")
    for location, base in [((), spec.base), *((("rows", index), row.base) for index, row in enumerate(spec.rows))]:
        if base is not None:
            _check_name("row", base, labels, document, (*location, "base"))
    for index, row in enumerate(spec.rows):
        for label in row.differences:
            _check_name("column", label, [each.label for each in columns], document, ("rows", index, "differences"))
    valid = (*COSTS, *SCORES[task])
    check_statements(spec.claims, spec.published_notes, labels, [each.label for each in columns], valid, document)
    for index, metric in enumerate(spec.metrics or ()):
        _check_name("metric", metric, valid, document, ("metrics", index))
    published = [_published(spec, index, columns, valid, document) for index in range(len(spec.rows))]
    metrics = _DEFAULT_METRICS[task] if spec.metrics is None else spec.metrics
    return Table(name, spec.title or name, task, metrics, columns, labels, published, spec, document, folder)


def _check_name(kind: str, name: str, valid: Iterable[str], document: Document, location: Location) -> None:
    if name not in valid:
        raise InputError(f"{document.place(*location)}: {unknown(kind, name, valid)}")


def _published(
    spec: SuiteFile, row: int, columns: list[Column], metrics: tuple[str, ...], document: Document
) -> dict[str, dict[str, float]]:
    given, here = spec.rows[row].published, ("rows", row, "published")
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
