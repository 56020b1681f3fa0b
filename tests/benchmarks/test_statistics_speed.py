"""Describing a dataset takes time in proportion to its images."""

import pytest

from harness.data.find import open_dataset
from harness.data.generate import write_scenes
from harness.describe.measure import measure
from harness.recipe import Size

pytestmark = pytest.mark.benchmark


@pytest.fixture(scope="module", params=[50, 500])
def folder(request, tmp_path_factory):
    root = tmp_path_factory.mktemp("scenes")
    write_scenes(root, {"train": request.param - 10, "test": 10}, seed=0, size=Size(640, 480))
    return root


@pytest.mark.parametrize("task", ["semantic", "instance"])
def test_generated_scenes(benchmark, folder, task):
    dataset = open_dataset(path=folder, task=task)
    found = benchmark.pedantic(measure, (dataset,), rounds=3)
    assert found.summary["images"] == sum(map(len, dataset.splits.values()))


def test_suim(benchmark, real_data):
    found = benchmark.pedantic(measure, (open_dataset("suim", real_data / "suim"),), rounds=1)
    assert found.splits["test"] == 110
