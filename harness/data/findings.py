"""What reading or checking a dataset finds wrong with it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from harness.errors import InputError

Level = Literal["error", "leak", "warning"]
"""An error stops training. A leak inflates scores. A warning is about something that is dealt with, or harmless."""
MOST_LISTED = 10


@dataclass(frozen=True)
class Finding:
    level: Level
    kind: str
    message: str
    files: tuple[Path, ...] = ()


class Findings(list[Finding]):
    """Gathers faults, so that all are listed at once."""

    def error(self, kind: str, message: str, *files: Path) -> None:
        self.append(Finding("error", kind, message, files))

    def warn(self, kind: str, message: str, *files: Path) -> None:
        self.append(Finding("warning", kind, message, files))

    @contextmanager
    def catching(self, kind: str, *files: Path) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self.error(kind, str(error), *files)


class Immediate(Findings):
    """For a file that is read by itself: its first error is raised, and warnings are printed."""

    def error(self, kind: str, message: str, *files: Path) -> None:
        raise InputError(message) from None

    def warn(self, kind: str, message: str, *files: Path) -> None:
        print_warning(message)


def print_warning(message: str) -> None:
    from harness.progress import console

    console.print(f"warning: {message}", style="yellow")


def errors(findings: Sequence[Finding]) -> list[Finding]:
    return [each for each in findings if each.level == "error"]


def by_kind(findings: Sequence[Finding]) -> list[list[Finding]]:
    """The gravest first."""
    kinds: dict[tuple[str, str], list[Finding]] = {}
    for each in findings:
        kinds.setdefault((each.level, each.kind), []).append(each)
    return [kinds[key] for key in sorted(kinds)]


def listed(findings: Sequence[Finding], most: int = MOST_LISTED) -> list[str]:
    more = len(findings) - most
    return [each.message for each in findings[:most]] + [f"... and {more:,} more of this kind"] * (more > 0)


def refuse_errors(name: str, findings: Sequence[Finding]) -> None:
    """Every kind of error is named, however many there are of another."""
    if lines := [line for kind in by_kind(errors(findings)) for line in listed(kind)]:
        raise InputError("\n".join([f"the data given as {name} has faults:", *lines]))
