"""Opening a dataset by its name, its path or both."""

from collections.abc import Mapping
from pathlib import Path

from harness.data.catalog import OFFICIAL
from harness.data.home import data_folder, kept_names
from harness.data.load import load_dataset
from harness.data.model import Dataset
from harness.errors import InputError, unknown
from harness.files import user_path
from harness.method import Task


def _folder_name(path: Path) -> str:
    """A folder called `SUIM` is taken for `suim`."""
    name = path.resolve().name
    return name.lower() if name.lower() in OFFICIAL else name


def open_dataset(
    name: str | None = None,
    path: Path | None = None,
    task: Task | None = None,
    classes: str = "default",
    data: Mapping[str, Path] | None = None,
) -> Dataset:
    """`data` is what `--data` gave. Nothing is downloaded: a dataset that is not at hand raises BlockedError."""
    assert name or path
    path = path or data_folder(name or "", data or {})
    return load_dataset(name or _folder_name(path), task, path, classes)


def locate(text: str, data: Mapping[str, Path]) -> tuple[str, Path]:
    """The name and folder that a command's argument means: `NAME`, `PATH` or `NAME=PATH`."""
    path, names = user_path(text), [*data, *kept_names()]
    if text in names or (text in OFFICIAL and not path.is_dir()):
        return text, data_folder(text, data)
    if text and path.exists():
        return _folder_name(path), path
    name, _, folder = text.partition("=")
    if name and folder:
        return name, user_path(folder)
    raise InputError(f"there is no folder {text}, and it is an {unknown('dataset', text, [*OFFICIAL, *names])}")


def own_datasets() -> list[str]:
    """Those that are at hand without `--data`, and are not the papers'."""
    return [name for name in kept_names() if name not in OFFICIAL]


def open_target(
    text: str, data: Mapping[str, Path] | None = None, task: Task | None = None, classes: str = "default"
) -> Dataset:
    return open_dataset(*locate(text, data or {}), task, classes)
