"""Putting a dataset into the data folder, from archives, folders and single files, which stay as they are."""

import os
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError
from ruamel.yaml import YAML

from harness.data import declaration, splits
from harness.data.archive import room, unpack
from harness.data.catalog import OFFICIAL
from harness.data.check import check_labels
from harness.data.findings import refuse_errors
from harness.data.home import RESERVED, data_home
from harness.data.layouts import is_structure
from harness.data.listing import visible
from harness.data.load import declared_in, read_dataset
from harness.data.model import Dataset
from harness.errors import InputError, some
from harness.files import atomic
from harness.progress import console
from harness.settings import explain
from harness.suite.document import Document
from harness.suite.schema import DatasetName

_LOOSE_SUFFIXES = (".json", ".yaml", ".yml", ".txt", ".csv")


def _target(name: str) -> Path:
    try:
        TypeAdapter(DatasetName).validate_python(name)
    except ValidationError as error:
        raise InputError(f"'{name}' cannot be a name: {explain(error.errors()[0]).partition(';')[0]}") from None
    if name.lower() in RESERVED:
        raise InputError(f"'{name}' is kept for harness's own use. Choose another name.")
    if (target := data_home() / name).exists():
        raise InputError(f"{target} exists already. Choose another name, or move that folder away.")
    return target


def _copy(source: Path, target: Path, above: tuple[Path, ...] = ()) -> None:
    """Content alone, so that a copy of read-only files is the user's to change."""
    if not source.exists():
        raise InputError(f"{source} is a link to nothing. Mend or remove it.")
    if source.is_symlink() and source.resolve() in above:
        raise InputError(f"{source} is a link to a folder that holds it. Remove the link.")
    if source.is_dir():
        target.mkdir()
        real, home = source.resolve(), data_home().resolve()
        for path in visible(source):
            if os.path.realpath(path) != str(home):
                _copy(path, target / path.name, (*above, real, *real.parents))
    elif source.stat().st_size > room(target.parent):
        raise InputError(f"the disk has no room for a copy of {source}. Free some, set HARNESS_DATA, or use --data.")
    else:
        shutil.copyfile(source, target)


def _unwrapped(folder: Path) -> Path:
    inner = list(visible(folder))
    return _unwrapped(inner[0]) if len(inner) == 1 and inner[0].is_dir() and not is_structure(inner[0].name) else folder


def _move_into(folder: Path, target: Path, source: Path, join: bool) -> None:
    for path in list(visible(folder)):
        if not (place := target / path.name).exists():
            path.rename(place)
        elif join and place.is_dir() and path.is_dir():
            _move_into(path, place, source, join)
        else:
            raise InputError(
                f"{source} and another of the paths both hold {path.name}. Put each in a folder, and add that."
            )


def _gather(name: str, sources: Sequence[Path], root: Path) -> None:
    """The content of each, side by side. Among several, a folder called `images` or the like keeps its name."""
    root.mkdir()
    for source in sources:
        staging = root / ".staging"
        if source.is_dir() and not (len(sources) > 1 and is_structure(source.name)):
            _copy(source, staging)
        elif source.is_dir() or source.suffix.lower() in _LOOSE_SUFFIXES:
            staging.mkdir()
            _copy(source, staging / source.name)
        else:
            console.print(f"unpacking {source}")
            unpack(source, staging)
        _move_into(_unwrapped(staging), root, source, join=name in OFFICIAL)
        shutil.rmtree(staging)


def _declare(folder: Path, changes: Mapping[str, Any]) -> None:
    stated = declaration.read_declaration(folder).model_dump(exclude_unset=True)
    whole = declaration.declared(Document("the flags", {"format": 1, **stated, **changes}))
    writer = YAML()
    writer.default_flow_style = None
    writer.dump(whole.model_dump(exclude_unset=True), folder / declaration.FILE)


def _refuse_outsiders(dataset: Dataset, root: Path) -> None:
    images = (sample.image for split in dataset.splits.values() for sample in split.samples)
    if outside := [path for path in images if not Path(os.path.normpath(path)).is_relative_to(os.path.normpath(root))]:
        raise InputError(f"the labels name images outside the data given: {some(outside, 3)}. Give their folder too.")


def add_dataset(name: str, sources: Sequence[Path], changes: Mapping[str, Any] | None = None) -> Path:
    """`changes` go into its declaration.

    A user's own data is kept only if it passes the checks that come before training. A download of the papers' is kept
    once it is recognised, so that a faulty file can be mended without another download.
    """
    target = _target(name)
    declaration.declared(Document("the flags", dict(changes or {})))
    if missing := [source for source in sources if not source.exists()]:
        raise InputError(f"{some(missing)} does not exist. Give an archive or a folder.")
    with atomic(target) as draft:
        try:
            _gather(name, sources, draft)
            if changes:
                _declare(declared_in(name, draft), changes)
            dataset = read_dataset(name, None, draft)
            _refuse_outsiders(dataset, draft)
            if name not in OFFICIAL or not any(dataset.splits.values()):
                refuse_errors(name, [*dataset.findings, *check_labels(dataset)[0]])
        except InputError as error:  # The draft is about to go, so files are named where the user has them.
            shown = _unwrapped(sources[0]) if sources[0].is_dir() else sources[0]
            raise type(error)(str(error).replace(str(draft), str(shown) if len(sources) == 1 else name)) from None
        if not dataset.drawn and (idle := [f"--{key}" for key in ("val", "test", "seed") if key in (changes or {})]):
            raise InputError(
                f"the data given as {name} is split already, so {some(idle)} would do nothing. Leave it out."
            )
        if dataset.drawn:
            splits.record_split(dataset, declared_in(name, draft) / splits.RECORD)
    return target
