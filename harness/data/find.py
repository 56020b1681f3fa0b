"""Opening a dataset by its name, its path or both."""

from collections.abc import Mapping
from pathlib import Path

from harness.data import layouts
from harness.data.catalog import OFFICIAL
from harness.data.load import data_folder, load_dataset
from harness.data.model import Dataset
from harness.errors import InputError
from harness.method import Task


def open_dataset(
    name: str | None = None,
    path: Path | None = None,
    task: Task | None = None,
    classes: str = "default",
    data: Mapping[str, Path] | None = None,
) -> Dataset:
    """`data` is what `--data` gave. Nothing is downloaded: a dataset that is not at hand raises BlockedError."""
    assert name or path
    path = path or data_folder(name or "", dict(data or {}))
    name = name or path.resolve().name
    if not path.is_dir():
        raise InputError(f"{path} is not a folder. Check the path.")
    if not task and name in OFFICIAL:
        task = OFFICIAL[name].task
    masks = not task and classes != "agnostic" and layouts.find_mask_splits(path)
    return load_dataset(name, task or ("semantic" if masks else "instance"), path, classes)
