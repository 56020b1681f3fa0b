import pytest

from tests.harness.inference.known import BLOBS, BRIGHTEST, store_run


@pytest.fixture
def brightest(offered, tmp_path):
    offered["brightest"] = BRIGHTEST
    return store_run(tmp_path / "brightest", BRIGHTEST)


@pytest.fixture
def blobs(offered, tmp_path):
    offered["blobs"] = BLOBS
    return store_run(tmp_path / "blobs", BLOBS)
