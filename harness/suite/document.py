"""YAML as plain data that remembers the line of each value."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.composer import MaxDepthExceededError
from ruamel.yaml.scalarbool import ScalarBoolean

from harness.errors import InputError
from harness.files import read_text

MAX_BYTES, MAX_VALUES, MAX_DEPTH = 1 << 16, 100_000, 16
Location = tuple[str | int, ...]


@dataclass
class Document:
    name: str
    data: Any = None
    lines: dict[Location, int] = field(default_factory=dict)

    def place(self, *location: str | int) -> str:
        """`file:line` of a value, or of the nearest one around it."""
        if not self.lines:
            return self.name
        known = (location[:end] for end in range(len(location), 0, -1))
        return f"{self.name}:{next((self.lines[each] for each in known if each in self.lines), 1)}"

    def _plain(self, node: Any, location: Location) -> Any:
        if len(location) > MAX_DEPTH or len(self.lines) > MAX_VALUES:
            raise RecursionError
        if isinstance(node, str | bytes) or not isinstance(node, Mapping | Sequence):
            if isinstance(node, bool | ScalarBoolean):
                return bool(node)
            return next((kind(node) for kind in (int, float, str) if isinstance(node, kind)), node)
        own = getattr(getattr(node, "lc", None), "data", None) or {}  # Keys that `<<` merged in have no line here.
        children = {}
        for key, child in node.items() if isinstance(node, Mapping) else enumerate(node):
            inner = (*location, str(key) if isinstance(node, Mapping) else key)
            self.lines[inner] = own[key][0] + 1 if key in own else self.lines.get(location, 1)
            children[inner[-1]] = self._plain(child, inner)
        return children if isinstance(node, Mapping) else list(children.values())


def parse(text: str, name: str) -> Document:
    """YAML 1.2, in which `1e-4` is a number."""
    document, yaml = Document(name), YAML()
    yaml.max_depth = MAX_DEPTH
    try:
        document.data = document._plain(yaml.load(text), ())
    except (RecursionError, MaxDepthExceededError):
        raise InputError(f"{name} expands past {MAX_VALUES:,} values or {MAX_DEPTH} levels. Simplify it.") from None
    except Exception as error:  # Odd tags and keys raise built-in errors of many kinds.
        mark = getattr(error, "problem_mark", None)
        problem = " ".join(str(getattr(error, "problem", None) or error).split())
        raise InputError(
            f"{name}:{mark.line + 1 if mark else 1}: this is not valid YAML: {problem}. "
            "Indent with spaces, give each key once, and quote text that holds a colon."
        ) from None
    return document


def read(path: Path) -> Document:
    return parse(read_text(path, MAX_BYTES), str(path))
