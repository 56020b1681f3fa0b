"""Running gathered sources as a package of their own, so that their names clash with no other module's."""

import builtins
import importlib.util
import sys
from collections.abc import Sequence
from functools import cache
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path, PurePosixPath
from types import ModuleType
from typing import Any

from harness.errors import InputError
from harness.filemethod.sources import Sources, may_be_local, module_files
from harness.files import digest
from harness.source import is_library


def _origin(spec: ModuleSpec) -> Path | None:
    return Path(spec.origin).resolve() if spec.origin else None


class _Package(MetaPathFinder, Loader):
    def __init__(self, sources: Sources) -> None:
        self.sources, self.name = sources, f"_method_{digest(vars(sources))[:12]}"
        self.files = {self.module_of(file): file for file in sources.files}
        self.packages = {self.module_of(str(each)) for file in sources.files for each in PurePosixPath(file).parents}
        self.usual = list(sys.path)

    def module_of(self, path: str) -> str:
        parts = PurePosixPath(path.removesuffix(".py")).parts
        return ".".join([self.name, *(part.replace(".", "_") for part in parts if part != "__init__")])

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        if name in self.files or name in self.packages:
            return ModuleSpec(name, self, is_package=name in self.packages)
        return None

    def exec_module(self, module: ModuleType) -> None:
        if file := self.files.get(module.__name__):
            module.__file__ = str(self.sources.root / file)
            vars(module)["__builtins__"] = {**vars(builtins), "__import__": self._import}
            exec(compile(self.sources.files[file], module.__file__, "exec", dont_inherit=True), vars(module))

    def _import(
        self, name: str, globals: Any = None, locals: Any = None, fromlist: Sequence[str] = (), level: int = 0
    ) -> ModuleType:
        for folder in self.sources.search if not level and may_be_local(name) else ():
            if module_files(Path(folder), name, fromlist or (), lambda file: file.as_posix() in self.sources.files):
                package = self.module_of(folder)
                importlib.import_module(package)
                return builtins.__import__(name, {"__package__": package}, None, fromlist, 1)
        if not level and may_be_local(name):
            self._refuse_untracked(name.partition(".")[0])
        return builtins.__import__(name, globals, locals, fromlist, level)

    def _refuse_untracked(self, top: str) -> None:
        """A module that only a change to `sys.path` finds does not name the run, so an edit to it would go unseen."""
        added = {Path(each).resolve() for each in sys.path if each not in self.usual}
        for folder in added and added - {Path(each).resolve() for each in self.usual}:
            there = None if is_library(folder) else PathFinder.find_spec(top, [str(folder)])
            if there and (used := importlib.util.find_spec(top)) and _origin(used) == _origin(there):
                sys.path[:] = self.usual
                raise InputError(
                    f"{self.sources.root / self.sources.entry}: '{top}' is found only by a change to sys.path, so an "
                    f"edit to it would not train the row again. Put {folder} on PYTHONPATH instead."
                )


@cache
def run(sources: Sources) -> ModuleType:
    """Gives the entry's module."""
    package = _Package(sources)
    sys.meta_path.insert(0, package)
    return importlib.import_module(package.module_of(sources.entry))
