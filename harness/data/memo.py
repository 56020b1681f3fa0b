"""What was worked out from a dataset's files, kept between commands for as long as they stay as they are."""

import json
import os
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path

import xxhash

from harness.files import atomic, cache_folder, digest, file_digest

SETTLED_NS = 2_000_000_000
"""File systems count time in steps, so a file that was written just now could change again unseen."""


def stamp(paths: Iterable[Path]) -> str | None:
    """Changes whenever one of the files does, and reads none of them. None if that cannot be relied on."""
    state, settled = xxhash.xxh3_128(), time.time_ns() - SETTLED_NS
    for path in paths:
        try:
            facts = path.stat()
        except OSError:
            return None
        if max(facts.st_ctime_ns, facts.st_mtime_ns) > settled:
            return None
        state.update(os.fsencode(f"{path} {facts.st_ino} {facts.st_size} {facts.st_mtime_ns} {facts.st_ctime_ns}\0"))
    return state.hexdigest()


@cache
def _code() -> list[str]:
    return [file_digest(path) for path in sorted(Path(__file__).parent.glob("*.py"))]


def remembered[T](compute: Callable[[], T], *key: object) -> T:
    """`compute` gives JSON data, which `key` decides. Nothing is kept where a part of the key is None."""
    if None in key:
        return compute()
    path = cache_folder() / "data" / f"{digest([key, _code()])}.json"
    with suppress(OSError, ValueError):
        return json.loads(path.read_bytes())
    value = compute()
    with suppress(OSError), atomic(path) as draft:  # A home folder that cannot be written costs only time.
        draft.write_text(json.dumps(value))
    return value
