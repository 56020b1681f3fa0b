"""A file and the local modules that it imports, as they were when they were read."""

import ast
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePath

from harness.errors import InputError
from harness.source import Import, locate, read_code

MAX_BYTES, MAX_FILES = 1 << 20, 1000


@dataclass(frozen=True)
class Sources:
    """Paths start from `root`. What runs, and what names a run, is `files`: a later edit changes neither."""

    root: Path
    entry: str
    search: tuple[str, ...]
    """The folders in which absolute imports were found."""
    files: dict[str, bytes] = field(hash=False, repr=False)
    installed: tuple[str, ...]
    """The other modules that they may import."""

    def from_entry(self) -> dict[str, bytes]:
        """By their path from the entry's folder, which stays the same wherever a command starts."""
        folder = (self.root / self.entry).parent
        return {_relative(self.root / name, folder): code for name, code in self.files.items()}


def _relative(path: Path, start: Path) -> str:
    return PurePath(os.path.relpath(path, start)).as_posix()


def _statements(path: Path, code: bytes) -> list[Import]:
    try:
        return read_code(code)[1]
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        line, cause = getattr(error, "lineno", None) or 1, getattr(error, "msg", None) or error
        raise InputError(f"{path}:{line}: this is not valid Python: {cause}. Mend it, and save it as UTF-8.") from None


def module_files(folder: Path, module: str, names: Sequence[str], exists: Callable[[Path], bool]) -> list[Path]:
    """What `from MODULE import NAMES` runs of a folder, with the packages on the way. Empty if it is not there."""

    def file_of(place: Path) -> list[Path]:
        return [each for each in (place / "__init__.py", Path(f"{place}.py")) if exists(each)][:1]

    parts = module.split(".") if module else []
    place = folder.joinpath(*parts)
    own = file_of(place) if parts else [each for each in [place / "__init__.py"] if exists(each)]
    found = own + [file for name in names for file in file_of(place / name)]
    packages = (folder.joinpath(*parts[:end], "__init__.py") for end in range(1, len(parts)))
    return [*filter(exists, packages), *found] if found else []


def may_be_local(module: str) -> bool:
    return module.partition(".")[0] not in ("harness", *sys.stdlib_module_names)


def _imports(path: Path, code: bytes) -> Iterator[tuple[int, str, list[str]]]:
    """The level, the module and the names of each."""
    for node in _statements(path, code):
        if isinstance(node, ast.Import):
            yield from ((0, alias.name, []) for alias in node.names)
        else:
            yield node.level, node.module or "", [alias.name for alias in node.names]


def _is_installed(module: str, files: list[Path]) -> bool:
    """A checkout's own `methods` is the installed package, and no user's."""
    return module.partition(".")[0] == "methods" and locate("methods") in files


def gather(path: Path, starts: Sequence[Path]) -> Sources:
    """An absolute import is sought beside the file, in those of `starts` that hold it, and above its own package."""
    entry = path.absolute().parent.resolve() / path.name
    given = {entry.parent, *(start.resolve() for start in starts)}
    files: dict[Path, bytes] = {}
    used, installed, waiting = set(), set(), [entry]
    while waiting:
        if (file := waiting.pop()) in files:
            continue
        if file.stat().st_size > MAX_BYTES or len(files) == MAX_FILES:
            raise InputError(
                f"{file}: a method may have {MAX_FILES:,} local files of {MAX_BYTES:,} bytes each. "
                "Install larger code as a package."
            )
        files[file] = file.read_bytes()
        for level, module, names in _imports(path if file == entry else file, files[file]):
            if level:
                waiting += module_files(Path(os.path.normpath(file / ("../" * level))), module, names, Path.is_file)
                continue
            for folder in entry.parents if may_be_local(module) else ():
                is_sought = folder in given or folder / module.partition(".")[0] in entry.parents
                found = module_files(folder, module, names, Path.is_file) if is_sought else []
                if found and not _is_installed(module, found):
                    used.add(folder)
                    waiting += found
                    break
            else:
                installed |= {module, *(f"{module}.{name}" for name in names)}
    root = Path(os.path.commonpath([*used, *(file.parent for file in files)]))
    return Sources(
        root,
        _relative(entry, root),
        tuple(_relative(folder, root) for folder in entry.parents if folder in used),
        {_relative(file, root): code for file, code in sorted(files.items())},
        tuple(sorted(installed)),
    )
