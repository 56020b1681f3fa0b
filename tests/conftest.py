import gc
import json
import os
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import pytest

from harness.cli import main

ROOT = Path(__file__).parent.parent
_CACHE = tempfile.TemporaryDirectory()
os.environ["HARNESS_CACHE"] = _CACHE.name
os.environ["HARNESS_OFFLINE"] = "1"  # No test may reach a dataset's real host.
if int(os.environ.get("HF_HUB_ETAG_TIMEOUT", 0)) > 10**6:  # The hub's client overflows on a wait of over 24 days.
    os.environ["HF_HUB_ETAG_TIMEOUT"] = str(10**6)


def pytest_collection_modifyitems(items):
    """By far the longest file goes first, so that the workers of `make test` end together."""
    items.sort(key=lambda item: item.path.name != "test_every_method.py")


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("needs a CUDA device")


@pytest.fixture(scope="module", autouse=True)
def _collect_only_what_is_new():
    """The engine collects garbage after each job. It would walk every library that any test file has imported."""
    gc.collect()
    gc.freeze()


def pytest_sessionfinish():
    gc.unfreeze()  # Otherwise triton prints its own objects as leaks.


@pytest.fixture(scope="session")
def real_data():
    """The folder that holds `suim/` and `uiis-sample/`."""
    if not (folder := os.environ.get("HARNESS_TEST_DATA")):
        pytest.skip("needs real data: set HARNESS_TEST_DATA to a folder with suim/ and uiis-sample/")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def openmmlab():
    """Runs a script of `tests/oracles/` in OpenMMLab's own interpreter."""
    python = Path(os.environ.get("HARNESS_OPENMMLAB", ROOT / ".openmmlab")) / "bin" / "python"
    if not python.exists():
        pytest.skip("needs the OpenMMLab environment: run `make openmmlab`")

    def run(script, *args):
        done = subprocess.run(
            [python, ROOT / "tests/oracles" / script, *map(str, args)], capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr[-4000:]
        return done.stdout

    return run


@dataclass
class Finished:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def rows(self):
        assert self.code == 0, self.err
        return self.json["rows"]


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Runs the command line in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("HARNESS_DATA", raising=False)

    def run(*args):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stopped:
            main([str(arg) for arg in args])
        return Finished(stopped.value.code, *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def scenes(tmp_path_factory):
    """A small generated dataset. Tests that change it take a copy."""
    from harness.data.generate import write_scenes
    from harness.recipe import Size

    folder = tmp_path_factory.mktemp("scenes")
    write_scenes(folder, {"train": 8, "val": 2, "test": 5}, seed=1, size=Size(128, 96))
    return folder
