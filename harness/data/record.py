"""What a run and a result say of their data."""

from typing import Any

from harness.data.model import Dataset


def data_record(dataset: Dataset) -> dict[str, Any]:
    return {
        "name": dataset.name,
        "generated": dataset.generated,
        "departures": dataset.departures,
        "images": {name: len(split) for name, split in dataset.splits.items()},
        "test_fingerprint": dataset.fingerprint("test"),
    }
