"""Stored files: versioned, written atomically, and named by their content."""

import json
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import xxhash

from harness.errors import InputError

FORMAT = 1
"""The version of everything that a run stores."""


def digest(value: Any) -> str:
    """Of plain data, whatever the order of its keys."""
    return xxhash.xxh3_128_hexdigest(json.dumps(value, sort_keys=True, default=str).encode())


def file_digest(path: Path) -> str:
    state = xxhash.xxh3_128()
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            state.update(block)
    return state.hexdigest()


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yields a place to write a file or a new folder, which becomes `path` only once it is whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".draft-{uuid.uuid4().hex[:8]}-{path.name}")
    try:
        yield draft
        if draft.is_file():
            with draft.open("rb+") as file:
                os.fsync(file.fileno())
        if not (draft.is_dir() and path.is_dir()):  # Otherwise another process has just made the same folder.
            draft.replace(path)
    finally:
        shutil.rmtree(draft) if draft.is_dir() else draft.unlink(missing_ok=True)


def write_record(path: Path, record: dict[str, Any]) -> None:
    with atomic(path) as draft:
        draft.write_text(json.dumps({"format": FORMAT, **record}, indent=1, allow_nan=False), encoding="utf-8")


def read_record(path: Path) -> dict[str, Any] | None:
    """None where there is no such file."""
    if not path.exists():
        return None
    try:
        record: dict[str, Any] = json.loads(path.read_bytes())
        version = record.pop("format")
    except (ValueError, KeyError, TypeError, AttributeError):
        raise InputError(f"{path} is damaged. Delete it, and it will be made again.") from None
    if version != FORMAT:
        raise InputError(f"{path} has format {version}, and this release reads format {FORMAT}. Upgrade harness.")
    return record


def user_path(text: str | Path) -> Path:
    """With `~` expanded. `Path.expanduser` would raise for a user who does not exist."""
    return Path(os.path.expanduser(text))  # noqa: PTH111


def cache_folder() -> Path:
    """For what can be worked out again."""
    usual = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "harness")
    return user_path(os.environ.get("HARNESS_CACHE") or usual)


def read_text(path: Path, limit: int) -> str:
    """A user's text file of at most `limit` bytes."""
    if not path.is_file():
        raise InputError(f"{path} is not a file. Check the path.")
    if path.stat().st_size > limit:
        raise InputError(f"{path} is larger than the limit of {limit:,} bytes. Check that it is the right file.")
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Check that it is the right file, and save it as UTF-8.") from None
