import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from harness.data.generate import write_scenes
from harness.recipe import Size
from harness.suite.plan import Request
from tests.browser import chromium, visit  # noqa: F401
from tests.reports.stored import store

SUITE = """
title: Four rows
source: A paper, Table 1
dataset: own
rows:
  - {label: Poor, method: unet, set: {lr: 0.1}, published: {mIoU: 70.0}}
  - {label: Good, method: unet, set: {lr: 0.2}, published: {mIoU: 80.0}}
  - {label: Twin, method: unet, set: {lr: 0.3}, published: {mIoU: 79.5}}
  - {label: Unrun, method: unet, set: {lr: 0.4}, published: {mIoU: 75.0}}
claims:
  - {text: Good leads Poor, row: Good, beats: Poor}
  - {text: Good leads Twin, row: Good, beats: Twin}
  - {text: Poor leads Twin, row: Poor, beats: Twin}
  - {text: Good leads Unrun, row: Good, beats: Unrun}
published_notes:
  - {text: The text says 81., source: Section 4, rows: Good}
"""
SHIFTS = {
    "Poor": lambda index: 30 if index == 7 else 6,
    "Good": lambda index: 12 if index == 3 else 1 + index % 2,
    "Twin": lambda index: 12 if index == 8 else 2 - index % 2,
}
"""By how many pixels each row misses each test image."""
GFLOPS = {"Poor": 1, "Good": 9, "Twin": 4}


@pytest.fixture(scope="session")
def finished(tmp_path_factory):
    """A folder with `suite.yaml`, its `data`, and `runs` of all rows but one. The data is not marked as generated."""
    folder = tmp_path_factory.mktemp("finished")
    (folder / "data").mkdir()
    write_scenes(folder / "data", {"train": 4, "val": 2, "test": 12}, seed=1, size=Size(128, 96))
    (folder / "data/GENERATED.txt").unlink()
    (folder / "suite.yaml").write_text(SUITE)
    request = Request(data={"own": folder / "data"}, out=folder / "runs")
    for label, shift in SHIFTS.items():
        store(folder / "suite.yaml", replace(request, only=[label]), shift, GFLOPS[label])
    return folder


@pytest.fixture
def report(cli, finished):
    """`harness report` in a copy of that folder."""
    shutil.copytree(finished, Path(), dirs_exist_ok=True)
    return lambda *flags: cli("report", "suite.yaml", *flags)
