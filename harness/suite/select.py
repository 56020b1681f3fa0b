"""What `--only` keeps of a suite."""

from collections.abc import Sequence
from itertools import compress
from pathlib import Path

from harness.describe.subjects import Subject
from harness.errors import InputError, unknown
from harness.suite.load import Suite
from harness.suite.schema import Column
from harness.suite.table import Table


def select(suite: Suite, only: Sequence[str]) -> tuple[list[tuple[Table, int, Column]], list[Subject]]:
    """Names of one kind add up, and different kinds narrow each other."""
    spots = [
        (table, row, column) for table in suite.tables for row in range(len(table.labels)) for column in table.columns
    ]
    names = [
        {
            "dataset": column.dataset,
            "method": table.spec.rows[row].method,
            "row": table.labels[row],
            "column": column.label,
        }
        for table, row, column in spots
    ]
    names += [each.names for each in suite.subjects]
    known = [(kind, each[kind]) for kind in names[0] for each in names if each[kind]]
    entries = (entry for table in suite.tables for entry in table.entries)
    written = {_plain(entry.origin.spec.rows[entry.index].method): entry.method.name for entry in entries}
    wanted: dict[str, set[str]] = {}
    for name in only:
        matches = [each for each in known if each[1] == name]
        matches = matches or [each for each in known if each[1].casefold() == name.casefold()]
        matches = matches or [("method", method) for file, method in written.items() if file == _plain(name)]
        if not matches:
            raise InputError(f"--only {name}: {unknown('method, row or dataset', name, (each[1] for each in known))}")
        wanted.setdefault(matches[0][0], set()).add(matches[0][1])
    kept = [all(its[kind] in wanted[kind] for kind in wanted) for its in names]
    if not any(kept):
        asked = " and ".join(f"the {kind} {' or '.join(sorted(values))}" for kind, values in wanted.items())
        raise InputError(f"--only: nothing in the suite has {asked}. Names of one kind add up; different kinds narrow.")
    return list(compress(spots, kept)), list(compress(suite.subjects, kept[len(spots) :]))


def _plain(method: str) -> str:
    """A method's file is the same from whichever folder it is named, and without its suffix."""
    return Path(method).name.replace(".py", "")
