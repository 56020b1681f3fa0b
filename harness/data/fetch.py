"""Making one of the papers' datasets present."""

from collections.abc import Mapping
from pathlib import Path

from harness.data.load import data_folder


def fetch_dataset(name: str, data: Mapping[str, Path] | None = None) -> Path:
    """Its folder. BlockedError says what a person must fetch."""
    return data_folder(name, dict(data or {}))
