"""What a run and a result say of their data."""

from typing import Any

from harness.data.model import Dataset


def data_record(dataset: Dataset) -> dict[str, Any]:
    return {
        "name": dataset.name,
        "generated": dataset.generated,
        "official": dataset.official,
        "departures": dataset.departures,
        "images": {name: len(split) for name, split in dataset.splits.items()},
        "drawn_split": dataset.drawn,
        "fingerprints": {name: dataset.fingerprint(name) for name in dataset.splits},
        "test_fingerprint": dataset.fingerprint("test"),
    }
