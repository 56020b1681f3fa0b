"""The method that a user names, in a suite or on the command line."""

import re
from pathlib import Path

from harness.errors import InputError
from harness.filemethod.describe import read_method
from harness.files import user_path
from harness.method import Method
from harness.registry import find_method, methods


def named_method(name: str, place: str = "", folder: Path = Path()) -> Method:
    """An installed one, `FILE.py`, `FILE.py:NETWORK`, or the NAME of `NAME.py` or `methods/NAME.py` in the folder.

    Never for a name that a run folder or an entry gives, since building the network runs the file.
    """
    if match := re.fullmatch(r"(.+\.py)(?::(\w+))?", name):
        path = folder / user_path(match[1])
        if not path.is_file():
            start = " A path in a suite starts from the suite's folder." * bool(place)
            raise InputError(f"{place}{': ' * bool(place)}{path} is not a file. Check the path.{start}")
        return read_method(path, match[2], [folder])
    for path in () if name in methods() else (folder / f"{name}.py", folder / "methods" / f"{name}.py"):
        if path.is_file():
            return read_method(path, None, [folder])
    return find_method(name, place)
