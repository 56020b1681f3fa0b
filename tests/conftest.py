import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("needs a CUDA device")


@pytest.fixture(scope="session")
def real_data():
    """The folder that holds `suim/` and `uiis-sample/`."""
    folder = Path(os.environ.get("HARNESS_TEST_DATA", ROOT.parent / "shared" / "data"))
    if not (folder / "suim").is_dir():
        pytest.skip("needs real data: set HARNESS_TEST_DATA to a folder with suim/ and uiis-sample/")
    return folder


@pytest.fixture(scope="session")
def openmmlab():
    """Runs a script of `tests/oracles/` in OpenMMLab's own interpreter."""
    python = Path(os.environ.get("HARNESS_OPENMMLAB", ROOT / ".openmmlab")) / "bin" / "python"
    if not python.exists():
        pytest.skip("needs the OpenMMLab environment: run `make openmmlab`")

    def run(script, *args):
        done = subprocess.run([python, ROOT / "tests/oracles" / script, *map(str, args)], capture_output=True, text=True)
        assert done.returncode == 0, done.stderr[-4000:]
        return done.stdout

    return run
