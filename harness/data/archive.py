"""Unpacking an archive that nobody has vouched for: plain files, inside one folder, within the disk's room."""

import lzma
import shutil
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import IO, NamedTuple

from harness.data.listing import is_clutter
from harness.errors import InputError

ARCHIVE_SUFFIXES = (".zip", ".tar", ".tgz", ".gz", ".bz2", ".xz", ".rar", ".7z")
MAX_ENTRIES, MAX_DEPTH = 2_000_000, 32
MAX_RATIO, SMALL_BYTES = 200, 1 << 30
"""Past SMALL_BYTES, an archive may unpack to this many times its size. Photographs hardly compress."""
RESERVE_BYTES = 256 << 20
"""What is left free on the disk."""
_BLOCK = 4096
_DAMAGE = (zipfile.BadZipFile, tarfile.TarError, EOFError, zlib.error, lzma.LZMAError, UnicodeError)


class UnreadableArchiveError(InputError):
    """Its bytes are wrong, so that only another copy helps."""


class _Entry(NamedTuple):
    name: str
    size: int
    folder: bool
    open: Callable[[], IO[bytes] | None] | None
    """None for a link or a device."""


def room(folder: Path) -> int:
    return shutil.disk_usage(folder).free - RESERVE_BYTES


def inner_path(name: str) -> Path | None:
    """None for a name that would lead out of its folder on some system."""
    path = PureWindowsPath(name)
    safe = not path.anchor and ".." not in path.parts and len(path.parts) <= MAX_DEPTH and "\0" not in name
    return Path(*path.parts) if safe and not any(PureWindowsPath(part).drive for part in path.parts) else None


def _zip_entries(path: Path) -> Iterator[_Entry]:
    try:
        archive = zipfile.ZipFile(path, metadata_encoding="utf-8")  # macOS writes UTF-8 without saying so.
    except UnicodeDecodeError:
        archive = zipfile.ZipFile(path)
    with archive:
        for info in archive.infolist():
            if info.flag_bits & 1:
                raise InputError(f"{path} needs a password. Unpack it yourself, and add the folder.")
            read = None if stat.S_ISLNK(info.external_attr >> 16) else partial(archive.open, info)
            yield _Entry(info.filename, info.file_size, info.filename.endswith(("/", "\\")), read)


def _tar_entries(path: Path) -> Iterator[_Entry]:
    with tarfile.open(path) as archive:
        for info in archive:
            yield _Entry(
                info.name, info.size, info.isdir(), partial(archive.extractfile, info) if info.isfile() else None
            )


def _entries(path: Path) -> Iterator[_Entry]:
    with path.open("rb") as file:
        start = file.read(4)
    if start in (b"Rar!", b"7z\xbc\xaf"):
        raise InputError(f"{path} is a RAR or 7-Zip archive. Unpack it yourself, and add the folder.")
    return _zip_entries(path) if start.startswith(b"PK") else _tar_entries(path)


def _vet(path: Path, folder: Path) -> None:
    """By the sizes that it states: neither library reads past those."""
    free, most, total = room(folder), max(SMALL_BYTES, MAX_RATIO * path.stat().st_size), 0
    folders: set[tuple[str, ...]] = set()
    for number, entry in enumerate(_entries(path), 1):
        total += max(entry.size, 0) + _BLOCK
        if (inner := inner_path(entry.name)) is None or not (entry.open or entry.folder):
            raise InputError(
                f"{path} holds {entry.name!r}, which is a link or leads out of its folder. Pack plain files, or get "
                "the archive from a source that you trust."
            )
        new = {inner.parts[:depth] for depth in range(1, len(inner.parts))} - folders  # They take room, listed or not.
        folders |= new
        total += _BLOCK * len(new)
        if number + len(folders) > MAX_ENTRIES or total > most:
            raise InputError(
                f"{path} unpacks to more than {most:,} bytes or {MAX_ENTRIES:,} files, which is out of proportion. "
                "If you trust it, unpack it yourself and add the folder."
            )
        if total > free:
            raise InputError(f"{path} unpacks to more than its disk has room for. Free some, or set HARNESS_DATA.")


def unpack(path: Path, folder: Path) -> None:
    """A zip or tar file. Nothing is written unless all of it is safe."""
    folder.mkdir(parents=True, exist_ok=True)
    try:
        _vet(path, folder)
        for entry in _entries(path):
            inner = inner_path(entry.name)
            if inner and not entry.folder and not any(map(is_clutter, inner.parts)):
                source = entry.open and entry.open()
                assert source
                (folder / inner).parent.mkdir(parents=True, exist_ok=True)
                with source, (folder / inner).open("xb") as target:
                    shutil.copyfileobj(source, target)
    except (FileExistsError, NotADirectoryError) as error:
        raise InputError(f"{path} holds {Path(error.filename).name} twice. Pack it again with one.") from None
    except NotImplementedError:
        raise InputError(f"{path} is compressed in a rare way. Unpack it yourself, and add the folder.") from None
    except (*_DAMAGE, OSError) as error:
        if isinstance(error, OSError) and error.errno:  # The disk's. Those of gzip and bzip2 have no number.
            raise
        raise UnreadableArchiveError(
            f"{path} is cut short, damaged, or no zip or tar file. Download it again."
        ) from None
