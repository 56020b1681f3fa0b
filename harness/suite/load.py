"""Finding suite files, checking them, and following their includes."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from pydantic import ValidationError

from harness.describe.schema import Described
from harness.describe.subjects import Subject, make_subjects
from harness.errors import InputError, unknown
from harness.packages import HOME
from harness.settings import explain
from harness.stats.claims import Claim, PublishedNote
from harness.suite.document import Document, read
from harness.suite.schema import Column, Row, SuiteFile
from harness.suite.table import Origin, Table, make_table, with_rows

PACKAGED = HOME / "suites"
MAX_INCLUDE_DEPTH = 8
_PARTS = {"rows": Row, "columns": Column, "claims": Claim, "published_notes": PublishedNote, "describe": Described}
_EXTENDING = {"title", "include", "rows", "set", "presets", "metrics", "base", "notes", "claims", "published_notes"}


@dataclass(frozen=True)
class Suite:
    name: str
    title: str
    tables: list[Table]
    subjects: list[Subject] = field(default_factory=list)
    """The datasets that it describes."""


def find_suite(path: Path, beside: Path = Path()) -> Path:
    """`suites/...` means the packaged file when there is none at that place."""
    packaged = PACKAGED.parent / path
    for candidate in (beside / path, *([packaged] if path.parts[:1] == ("suites",) else [])):
        if candidate.is_file():
            return candidate
    nearby = [str(file.relative_to(PACKAGED.parent)) for file in PACKAGED.rglob("*.yaml")]
    raise InputError(unknown("suite file", path, [*nearby, *map(str, (beside / path).parent.glob("*.y*ml"))]))


def load_suite(path: Path) -> Suite:
    path, found = find_suite(path), _Collection()
    title = found.add(path, ())
    return Suite(_name_of(path), title, list(found.tables.values()), found.subjects)


def _name_of(path: Path) -> str:
    resolved = path.resolve()
    return resolved.relative_to(PACKAGED).with_suffix("").as_posix() if resolved.is_relative_to(PACKAGED) else path.stem


@dataclass
class _Collection:
    tables: dict[Path, Table] = field(default_factory=dict)
    subjects: list[Subject] = field(default_factory=list)
    reached: dict[Path, set[Path]] = field(default_factory=dict)
    """The tables that each file has or includes."""

    def add(self, path: Path, above: tuple[Path, ...]) -> str:
        """Take in a file and its includes, each once, and give its title."""
        document, key = read(path), path.resolve()
        spec, above, reached = validate(document), (*above, key), set()
        for index, name in enumerate(spec.include):
            place = document.place("include", index)
            try:
                included = find_suite(Path(name), path.parent)
            except InputError as error:
                raise InputError(f"{place}: {error}") from None
            if included.resolve() in above or len(above) > MAX_INCLUDE_DEPTH:
                raise InputError(
                    f"{place}: includes form a circle or go past {MAX_INCLUDE_DEPTH} levels. Remove this one."
                )
            if included.resolve() not in self.reached:
                self.add(included, above)
            reached |= self.reached[included.resolve()]
        origin = Origin(spec, document, path.parent)
        if spec.describe:
            self.subjects += make_subjects(_name_of(path), spec, document)
        elif spec.show:
            raise InputError(f"{document.place('show')}: 'show' goes with `describe:`. Add that, or remove it.")
        elif not spec.rows:
            if stray := sorted(spec.model_fields_set - {"title", "include"}) or not spec.include:
                cause = "it includes nothing" if stray is True else f"'{stray[0]}' applies only to a file's own rows"
                raise InputError(f"{document.name}: the suite has no rows, and {cause}. List methods under `rows:`.")
        elif spec.include and not (spec.dataset or spec.columns):
            self._extend(origin, reached)
        else:
            self.tables[key] = make_table(_name_of(path), origin)
            reached.add(key)
        self.reached[key] = reached
        return spec.title or path.stem

    def _extend(self, origin: Origin, reached: set[Path]) -> None:
        """Each row joins every included table of its task."""
        for name in sorted(origin.spec.model_fields_set - _EXTENDING):
            raise InputError(
                f"{origin.document.place(name)}: these rows join the included table, whose own '{name}' holds. "
                "Remove it, or add `dataset:` to make a table of their own."
            )
        entries = origin.entries()
        for entry in entries:
            if not any(self.tables[key].task == entry.method.task for key in reached):
                raise InputError(
                    f"{entry.place('method')}: {entry.method.name} is for {entry.method.task} segmentation, and no "
                    "included table is. Include one that is, or add `dataset:` to make a table of its own."
                )
        for key, table in self.tables.items():
            if key in reached and (own := [entry for entry in entries if entry.method.task == table.task]):
                self.tables[key] = _credited(with_rows(table, own), len(own))


def _credited(table: Table, added: int) -> Table:
    """A reader must not take the last rows for the paper's."""
    if not table.spec.source:
        return table
    note = f"Added to the published table: {', '.join(table.labels[-added:])}."
    return replace(table, spec=table.spec.model_copy(update={"notes": [*table.spec.notes, note]}))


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
            example = {"rows": "method", "columns": "dataset", "describe": "dataset"}.get(str(location[0]), "text")
            message = f"each of the {location[0]} needs keys, such as `{example}:`."
        else:
            message = f"{next(part for part in reversed(location) if isinstance(part, str))}: {explain(first)}"
        raise InputError(f"{document.place(*location)}: {message}") from None
