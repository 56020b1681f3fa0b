import json
import shutil
from pathlib import Path

import pytest

from harness.data.generate import write_scenes
from harness.recipe import Size


@pytest.fixture
def environment(openmmlab, monkeypatch):
    monkeypatch.setenv("HARNESS_OPENMMLAB", str(Path(openmmlab("interpreter.py").strip()).parents[1]))
    monkeypatch.setattr("harness.engine.costs.TIMING_SECONDS", 0.01)


@pytest.fixture(scope="session")
def seen_scenes(tmp_path_factory):
    """Its test images are its training images, so that a brief training scores well above nothing."""
    folder = tmp_path_factory.mktemp("seen")
    write_scenes(folder, {"train": 6, "val": 2}, seed=1, size=Size(128, 96))
    shutil.copytree(folder / "train", folder / "test")
    shutil.copy(folder / "annotations/train.json", folder / "annotations/test.json")
    return folder


@pytest.fixture
def row(cli, seen_scenes):
    """Runs a suite of one row, and gives that row of the output."""

    def run(method, settings, *flags, suite="suite.yaml"):
        Path(suite).write_text(json.dumps({"dataset": "own", "rows": [{"method": method, "set": settings}]}))
        done = cli("run", suite, "--data", f"own={seen_scenes}", "--device", "cpu", "--json", *flags)
        assert done.out, done.err
        return done.json["rows"][0]

    return run
