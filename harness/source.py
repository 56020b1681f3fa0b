"""Digests of the code that a stage runs, found by reading import statements and without importing anything."""

import ast
import importlib.util
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from harness.files import digest
from harness.method import Method, Options

Import = ast.Import | ast.ImportFrom
_OURS = ("harness", "methods")
_BYSTANDERS = {
    "harness",
    *(f"harness.{name}" for name in ("errors", "files", "hardware", "method", "progress", "source", "weights")),
}
"""They describe, store and show results but cannot change one."""


def source_digests(*modules: str) -> dict[str, str]:
    """Of these modules and all they import from their own packages or from harness, comments and docstrings aside."""
    packages = {"harness", *(module.partition(".")[0] for module in modules)}
    found: dict[str, str] = {}
    waiting = list(modules)
    while waiting:
        module = waiting.pop()
        if module in found or module in _BYSTANDERS or module.partition(".")[0] not in packages:
            continue
        if path := locate(module):
            found[module], imports = _read(module, path, path.read_bytes())
            waiting += imports
    return dict(sorted(found.items()))


def method_digests(method: Method, *modules: str) -> dict[str, str]:
    """Also of a method's network, and of the modules of its options if those have code that the network may call."""
    from harness.filemethod.model import FileOptions, sources_of

    if isinstance(method.options, FileOptions) and (sources := sources_of(method.options)):
        local = {name: read_code(code)[0] for name, code in sources.from_entry().items()}
        others = source_digests(method.build.partition(":")[0], *filter(may_be_edited, sources.installed), *modules)
        return {"network": method.options.__file__.network, **local, **others}
    own = [kind for kind in type(method.options).__mro__ if issubclass(kind, Options) and kind is not Options]
    coded = [
        kind.__module__ for kind in own if any(not n.startswith("_") for n in vars(kind).keys() - set(dir(Options)))
    ]
    return source_digests(method.build.partition(":")[0], *coded, *modules)


def may_be_edited(module: str) -> bool:
    """Ours, and a package that is installed from its working folder. A library is neither."""
    top = module.partition(".")[0]
    if top in sys.stdlib_module_names or not (path := locate(module)):
        return False
    return top in _OURS or not is_library(path)


def is_library(path: Path) -> bool:
    """Whether an installer put this file there, also with `pip install --target`."""
    return bool({"site-packages", "dist-packages"} & {*path.parts}) or any(
        path.relative_to(folder).parts[0] in _installed_in(folder) for folder in path.parents if str(folder) in sys.path
    )


@cache
def _installed_in(folder: Path) -> set[str]:
    lines = (line for record in folder.glob("*.dist-info/RECORD") for line in record.read_text("utf-8").splitlines())
    return {line.partition(",")[0].partition("/")[0] for line in lines}


def locate(module: str) -> Path | None:
    """A module's file. Those of our own packages cannot move while a process runs, and are sought once."""
    return (_search_once if module.partition(".")[0] in _OURS else _search)(module)


def _search(module: str) -> Path | None:
    top, *rest = module.split(".")
    spec = importlib.util.find_spec(top)
    if spec is None:
        return None
    if not rest:
        return Path(spec.origin) if spec.origin and spec.origin.endswith(".py") else None
    places = [Path(folder, *rest) for folder in spec.submodule_search_locations or ()]
    files = [file for place in places for file in (place / "__init__.py", place.with_suffix(".py"))]
    return next((file for file in files if file.is_file()), None)


_search_once = cache(_search)


@cache
def _read(module: str, path: Path, code: bytes) -> tuple[str, list[str]]:
    package = module if path.name == "__init__.py" else module.rpartition(".")[0]
    content, statements = read_code(code)
    return content, [name for node in statements for name in _modules(node, package)]


@cache
def read_code(code: bytes) -> tuple[str, list[Import]]:
    """Its digest and its import statements, without what is inert."""
    tree = ast.parse(code)
    statements = list(_strip(tree))
    return digest(ast.unparse(tree)), statements


def _modules(node: Import, package: str) -> Iterator[str]:
    """Those that a statement may import."""
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
        return
    base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
    for alias in node.names:
        inner = f"{base}.{alias.name}"
        ours = base.partition(".")[0] in ("harness", package.partition(".")[0])
        yield inner if ours and locate(inner) else base


def _is_inert(node: ast.AST) -> bool:
    """A docstring, or a block that only a type checker enters."""
    if isinstance(node, ast.If):
        return ast.unparse(node.test) in ("TYPE_CHECKING", "typing.TYPE_CHECKING") and not node.orelse
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _strip(node: ast.AST) -> Iterator[Import]:
    """Remove inert statements, and yield the imports among the others."""
    if isinstance(node, Import):
        yield node
    for name in ("body", "orelse", "finalbody", "handlers", "cases"):
        if isinstance(block := getattr(node, name, None), list):
            block[:] = [statement for statement in block if not _is_inert(statement)]
            for statement in block:
                yield from _strip(statement)
