"""What a run keeps of its method's file. Opening the run needs none of that code, and runs none."""

import os
from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import xxhash
from pydantic import ValidationError

from harness.errors import InputError, some
from harness.filemethod.describe import RECIPES, read_method
from harness.filemethod.model import BUILD, FileOptions, MethodFile, file_options, sources_of
from harness.filemethod.sources import Sources
from harness.files import atomic, user_path
from harness.method import Method, Options, Pretrained, Task
from harness.recipe import Strict
from harness.registry import find_method
from harness.source import read_code

KEY, FOLDER = "method_file", "method"


class _Record(Strict):
    entry: str
    """Its path in the run's copy."""
    network: str
    task: Task
    citation: str
    options: dict[str, Any]
    pretrained: dict[str, Pretrained]
    digests: dict[str, list[str]]


def _digests(sources: Sources) -> dict[str, list[str]]:
    """Of each file's code and of its bytes. Either may match: Python releases print some code differently."""
    entry = Path(sources.entry).name
    return {
        "" if name == entry else name: [read_code(code)[0], xxhash.xxh3_128_hexdigest(code)]
        for name, code in sources.from_entry().items()
    }


def keep_method(method: Method, run: Path) -> dict[str, Any]:
    """Copy a file method's code into a run's folder, and give what `run.json` must hold. Nothing for other methods."""
    if not (isinstance(method.options, FileOptions) and (sources := sources_of(method.options))):
        return {}
    with atomic(run / FOLDER) as draft:
        for name, code in sources.files.items():
            (draft / name).parent.mkdir(parents=True, exist_ok=True)
            (draft / name).write_bytes(code)
    file = method.options.__file__
    facts = {"entry": sources.entry, "network": file.network, "task": file.task, "citation": method.citation}
    pretrained = {role: asdict(each) for role, each in file.pretrained.items()}
    return {KEY: {**facts, "options": file.defaults, "pretrained": pretrained, "digests": _digests(sources)}}


def stored_method(run: Path, facts: Mapping[str, Any], trusted: str | Path | None = None) -> Method:
    """From a run's `run.json`. A file method's network can be built only if the user names its file as `trusted`."""
    name, place = facts["identity"]["method"], run / "run.json"
    if KEY not in facts:
        if trusted:
            raise InputError(f"--method {trusted}: {run} is a run of the installed method {name}. Leave it out.")
        return find_method(name, str(place))
    try:
        record = _Record.model_validate(facts[KEY])
        if any(not key.isidentifier() or key[0] == "_" or hasattr(Options, key) for key in record.options):
            raise ValueError
        if Path(record.entry).is_absolute() or os.pardir in Path(record.entry).parts:
            raise ValueError
    except (ValidationError, ValueError):
        raise InputError(f"{place} is damaged under '{KEY}'. Copy the run again.") from None
    copy = run / FOLDER / record.entry
    if trusted:
        return replace(_checked(user_path(trusted), record, run, copy), name=name)
    refusal = (
        f"{run} was trained with the file {copy.name}, and code is run only when you name it. "
        f"Add --method with your own {copy.name}, or, if you trust the run's copy, --method {copy}"
    )
    file = MethodFile(record.task, record.network, record.options, record.pretrained, refusal)
    return Method(name, record.task, record.citation, BUILD, RECIPES[record.task], file_options(file))


def _checked(path: Path, record: _Record, run: Path, copy: Path) -> Method:
    if not path.is_file():
        raise InputError(f"--method {path}: this is not a file. Check the path.")
    inside = [each for each in path.resolve().parents if each.is_relative_to((run / FOLDER).resolve())]
    method = read_method(path, record.network, inside)
    sources = sources_of(method.options)
    assert sources
    ours, theirs = _digests(sources), record.digests
    if differing := [name for name in ours | theirs if not {*ours.get(name, ())} & {*theirs.get(name, ())}]:
        files = some([os.path.normpath(path.parent / (name or path.name)) for name in differing])
        remedy = "Copy the run again" if inside else f"If you trust the run's own copy, give --method {copy}"
        raise InputError(f"--method {path}: {run} was trained with other code than is in {files}. {remedy}.")
    return method
