"""The folder in which datasets are kept. Nothing in it names its own place, so it can be moved."""

import os
from collections.abc import Mapping
from pathlib import Path

from harness.data.catalog import GENERATED, OFFICIAL, by_hand
from harness.errors import BlockedError, unknown
from harness.files import user_path

RESERVED = (GENERATED, "weights")
"""Names that no kept dataset has. `harness fetch` puts pretrained weights under the second."""


def data_home() -> Path:
    return user_path(os.environ.get("HARNESS_DATA") or "data")


def kept_names() -> list[str]:
    folders = sorted(data_home().iterdir()) if data_home().is_dir() else []
    return [each.name for each in folders if each.is_dir() and each.name[0] != "." and each.name not in RESERVED]


def data_folder(name: str, given: Mapping[str, Path]) -> Path:
    """From `--data`, or else the folder of that name in `$HARNESS_DATA` or `data`."""
    usual = data_home() / name
    if name in given or usual.is_dir():
        return given.get(name, usual)
    if name in OFFICIAL:
        remedy = f"`harness data get {name}` downloads it. Or fetch" if OFFICIAL[name].sources else "Fetch"
        raise BlockedError(f"the dataset {OFFICIAL[name].title} is missing. {remedy} {by_hand(name)}")
    hint = unknown("dataset", name, [*OFFICIAL, GENERATED, *kept_names()])
    raise BlockedError(f"{hint} For data of your own, run `harness data add {name} PATH` or add --data {name}=FOLDER.")
