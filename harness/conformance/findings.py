"""What a check finds."""

import sysconfig
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from harness.errors import HarnessError
from harness.packages import HOME


class Breach(HarnessError):
    """A method breaks the contract."""


class Inconclusive(Exception):
    """Nothing is wrong, but the check could not have told."""


@dataclass(frozen=True)
class Finding:
    check: str
    status: Literal["passed", "failed", "inconclusive", "skipped"]
    message: str = ""


def require(holds: object, otherwise: str) -> None:
    if not holds:
        raise Breach(otherwise)


def attempt(check: str, action: Callable[[], str | None]) -> Finding:
    """`action` may give a remark."""
    try:
        return Finding(check, "passed", action() or "")
    except Inconclusive as reason:
        return Finding(check, "inconclusive", str(reason))
    except Exception as error:
        return Finding(check, "failed", describe(error))


def describe(error: Exception) -> str:
    """With the last line of the method's own code that it passed through."""
    if isinstance(error, HarnessError):
        return str(error)
    others = (str(HOME / "harness"), *(sysconfig.get_path(name) for name in ("stdlib", "purelib")))
    frames = traceback.extract_tb(error.__traceback__)
    own = [
        each
        for each in frames
        if "site-packages" not in each.filename and not any(Path(each.filename).is_relative_to(o) for o in others)
    ]
    first_line = str(error).strip().partition("\n")[0]
    return f"{f'{own[-1].filename}:{own[-1].lineno}: ' if own else ''}{type(error).__name__}: {first_line}"
