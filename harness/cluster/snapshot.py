"""A copy of the code, which jobs run whatever is edited after their submission."""

import importlib.util
import shutil
from collections.abc import Iterable
from pathlib import Path

from harness.filemethod.model import sources_of
from harness.files import atomic, digest, file_digest
from harness.method import Method
from harness.registry import enhancers
from harness.source import may_be_edited

_OURS = ("harness", "methods", "reports", "suites")
LARGEST_FILE = 8 << 20
"""A larger file in a method's package is data or weights, and is linked."""


def _package_files(name: str) -> dict[Path, Path]:
    """By their place on the import path."""
    spec = importlib.util.find_spec(name)
    if not spec or not spec.submodule_search_locations:
        return {Path(Path(spec.origin).name): Path(spec.origin)} if spec and spec.origin else {}
    return {
        name / path.relative_to(folder): path
        for folder in reversed(list(spec.submodule_search_locations))
        for path in Path(folder).rglob("*")
        if path.is_file() and not any(part.startswith((".", "__pycache__")) for part in path.relative_to(folder).parts)
    }


def snapshot(parent: Path, methods: Iterable[Method]) -> Path:
    """The folder to put first on the import path. Equal code is copied once."""
    modules = [enhancer.build for enhancer in enhancers().values()]
    for method in methods:  # A method's own file travels in its job, but not the packages that it imports.
        local = sources_of(method.options)
        modules += [
            method.build,
            type(method.options).__module__,
            *filter(may_be_edited, local.installed if local else ()),
        ]
    packages = {*_OURS, *(module.partition(":")[0].partition(".")[0] for module in modules)}
    files = {place: path for name in sorted(packages) for place, path in _package_files(name).items()}
    small = {place: file_digest(path) for place, path in files.items() if path.stat().st_size <= LARGEST_FILE}
    folder = parent / digest({str(place): small.get(place) for place in files})[:12]
    if not folder.exists():
        with atomic(folder) as draft:
            for place, path in files.items():
                (draft / place).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(path, draft / place) if place in small else (draft / place).symlink_to(path)
    return folder.resolve()
