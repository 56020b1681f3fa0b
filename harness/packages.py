"""`methods` and `reports` are top-level packages, and users have folders of those names too."""

import sys
from importlib.abc import MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from typing import Any

from harness.errors import InputError

HOME = Path(__file__).resolve().parent.parent
_NAMES = ("methods", "reports")


class _Ours(MetaPathFinder):
    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        return PathFinder.find_spec(name, [str(HOME)]) if name in _NAMES else None


_FINDER = _Ours()


def use_ours() -> None:
    """For a process that is harness's own: those names mean our packages, whatever is on the path."""
    if _FINDER not in sys.meta_path:
        sys.meta_path.insert(0, _FINDER)


def require_ours() -> None:
    """For a user's program, which may want its own modules of those names. Then the two cannot work together."""
    for name in () if _FINDER in sys.meta_path else _NAMES:
        loaded = sys.modules.get(name)
        spec = loaded.__spec__ if loaded else PathFinder.find_spec(name)
        place = spec and (spec.origin or (loaded and next(iter(spec.submodule_search_locations or ()), None)))
        if place and not Path(place).resolve().is_relative_to(HOME / name):
            raise InputError(
                f"{place} hides harness's own package '{name}' from this program. "
                "Rename it, start the program from another folder, or use the `harness` command."
            )
    use_ours()
