"""Writing the site into a folder, without touching a file that it did not write."""

import os
import shutil
from collections.abc import Iterable
from pathlib import Path

from harness.errors import InputError, some
from harness.files import atomic

LISTING = ".harness-site"
"""Its first line is the format; the others name the files that the next build may replace or remove."""
_FORMAT = "format 1"


def _list(out: Path, names: Iterable[str]) -> None:
    with atomic(out / LISTING) as draft:
        draft.write_text("\n".join([_FORMAT, *sorted(names)]) + "\n", encoding="utf-8")


def _written_before(out: Path) -> set[str]:
    """Only files that are really inside the folder."""
    if not (out / LISTING).exists():
        return set()
    version, _, names = (out / LISTING).read_text(encoding="utf-8", errors="replace").partition("\n")
    if version != _FORMAT:
        raise InputError(f"{out} was built by another release of harness. Delete it, or choose another --out.")
    inside = (Path(folder, name) for folder, _, files in os.walk(out) for name in files)
    return set(names.splitlines()) & {path.relative_to(out).as_posix() for path in inside}


def write_site(out: Path, files: dict[str, str | Path]) -> None:
    if out.exists() and not out.is_dir():
        raise InputError(f"{out} is a file. Give a folder as --out.")
    before = _written_before(out)
    if taken := [name for name in files if name not in before and os.path.lexists(out / name)]:
        raise InputError(f"{out} has files that `harness site` did not write: {some(taken, 3)}. Choose another --out.")
    _list(out, before | files.keys())  # First, so that a build that is cut off can be run again.
    for name in before:
        (out / name).unlink()
    for folder in {(out / name).parent for name in files}:
        folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        shutil.copyfile(content, out / name) if isinstance(content, Path) else (out / name).write_bytes(
            content.encode()
        )
    for folder in {(out / name).parent for name in before - files.keys()}:
        if not any(folder.iterdir()):
            folder.rmdir()
    _list(out, files)
