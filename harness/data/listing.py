"""Listing a user's files."""

import os
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from harness.data.findings import Findings, Immediate
from harness.errors import InputError
from harness.files import read_text

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp")
MASK_SUFFIXES = (".png", ".bmp", ".tif", ".tiff")
MAX_LIST_BYTES = 16 << 20
MAX_DEPTH = 8


def is_clutter(name: str) -> bool:
    """What file managers and archivers leave behind."""
    return name.startswith((".", "__MACOSX"))


def visible(folder: Path) -> Iterator[Path]:
    return (folder / name for name in sorted(os.listdir(folder)) if not is_clutter(name))  # noqa: PTH208


def subfolders(folder: Path) -> list[Path]:
    with os.scandir(folder) as entries:
        return sorted(Path(each.path) for each in entries if each.is_dir() and not is_clutter(each.name))


def holds(folder: Path, suffixes: tuple[str, ...]) -> bool:
    return any(path.suffix.lower() in suffixes and not is_clutter(path.name) for path in folder.rglob("*"))


def _by_stem(folder: Path, suffixes: tuple[str, ...], found: Findings) -> dict[str, Path]:
    files: dict[str, Path] = {}
    for path in visible(folder):
        if path.suffix.lower() in suffixes:
            stem = unicodedata.normalize("NFC", path.stem)
            if files.setdefault(stem, path) is not path:
                found.error("repeated id", f"{path} and {files[stem].name} have the same name. Keep one of them.", path)
    return files


def files_by_stem(folder: Path, suffixes: tuple[str, ...]) -> dict[str, Path]:
    """The files directly in a folder."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Check the path.")
    if not (files := _by_stem(folder, suffixes, Immediate())):
        raise InputError(f"{folder} holds no {' or '.join(suffixes)} file. Check the path.")
    return dict(sorted(files.items()))


def mirrored(
    images: Path, labels: Path, suffixes: tuple[str, ...], found: Findings, depth: int = 0
) -> tuple[dict[str, Path], dict[str, Path]]:
    """The files of two trees, by their paths without suffixes.

    A subfolder counts if both trees have it, or if it has no files beside it: SUIM keeps other masks beside its own.
    """
    if depth > MAX_DEPTH:
        raise InputError(f"{images} is more than {MAX_DEPTH} folders deep. Flatten it, or remove the link that loops.")
    sides = [(images, IMAGE_SUFFIXES), (labels, suffixes)]
    files = [_by_stem(folder, kinds, found) if folder.is_dir() else {} for folder, kinds in sides]
    one, other = ({each.name for each in subfolders(folder)} if folder.is_dir() else set() for folder, _ in sides)
    for name in sorted(one - other) if any(files) else ():
        if holds(images / name, IMAGE_SUFFIXES):
            found.warn("unpaired", f"{images / name} is left out, since there is no {labels / name}.", images / name)
    for name in sorted(one & other if any(files) else one | other):
        for own, inner in zip(files, mirrored(images / name, labels / name, suffixes, found, depth + 1), strict=True):
            own.update({f"{unicodedata.normalize('NFC', name)}/{stem}": path for stem, path in inner.items()})
    return files[0], files[1]


def read_lines(path: Path) -> list[str]:
    return [line.strip() for line in read_text(path, MAX_LIST_BYTES).splitlines() if line.strip()]
