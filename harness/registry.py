"""The methods and enhancers that installed packages offer through the `harness.methods` entry point."""

from functools import cache
from importlib.metadata import entry_points

from harness.errors import InputError, unknown
from harness.method import Enhancer, Method
from harness.packages import require_ours


@cache
def _offered() -> dict[str, Method | Enhancer]:
    require_ours()
    offered: dict[str, Method | Enhancer] = {}
    for entry in entry_points(group="harness.methods"):
        loaded = entry.load()
        for each in [loaded] if isinstance(loaded, Method | Enhancer) else loaded:
            if offered.setdefault(each.name, each) is not each:
                raise InputError(f"{entry.value} offers '{each.name}', a name that is taken. Rename or uninstall it.")
    return offered


def methods() -> dict[str, Method]:
    return {name: each for name, each in _offered().items() if isinstance(each, Method)}


def enhancers() -> dict[str, Enhancer]:
    return {name: each for name, each in _offered().items() if isinstance(each, Enhancer)}


def find_method(name: str, place: str = "") -> Method:
    if name not in methods():
        raise InputError(f"{place}{': ' if place else ''}{unknown('method', name, methods())}")
    return methods()[name]
