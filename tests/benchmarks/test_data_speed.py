"""Loading and auditing generated data of USIS10K's size and of ten times that, and the audit of SUIM."""

import json
import os
import subprocess
import sys
import time

import numpy as np
import pytest

from harness.data import memo
from harness.data.check import check_dataset
from harness.data.find import open_dataset
from harness.data.record import data_record
from tests.harness.exports import picture

pytestmark = pytest.mark.benchmark
USIS10K = {"train": 7442, "val": 1594, "test": 1596}
WIDTH, HEIGHT = 160, 120
METER = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:])
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, used.ru_maxrss / 1024)
"""  # A child of pytest itself would start with pytest's peak memory.


def write_set(root, times):
    """Small images, each with two objects of 60 points."""
    angles = np.linspace(0, 2 * np.pi, 60, endpoint=False)
    ring, rng = np.stack([np.cos(angles), np.sin(angles)], 1), np.random.default_rng(0)
    (root / "annotations").mkdir()
    for number, (split, count) in enumerate(USIS10K.items()):
        (root / split).mkdir()
        coco = {"images": [], "annotations": [], "categories": [{"id": 1, "name": "fish"}]}
        for id in range(times * count):
            picture([number, id], (WIDTH, HEIGHT)).save(root / split / f"{id}.jpg")
            coco["images"].append({"id": id, "file_name": f"{id}.jpg", "width": WIDTH, "height": HEIGHT})
            for centre in rng.uniform(30, 90, (2, 2)):
                points = (centre + 20 * ring).round(2).ravel().tolist()
                coco["annotations"].append({"image_id": id, "category_id": 1, "segmentation": [points]})
        (root / f"annotations/{split}.json").write_text(json.dumps(coco))
    time.sleep(memo.SETTLED_NS / 1e9)
    return root


@pytest.fixture(scope="module", params=[1, 10], ids=["usis10k", "tenfold"])
def folder(request, tmp_path_factory):
    return write_set(tmp_path_factory.mktemp("generated"), request.param)


def audit_afresh(benchmark, path, cache):
    """In a process of its own, whose CPU time and peak memory go into the benchmark's record."""

    command = [sys.executable, "-c", METER, sys.executable, "-m", "harness", "data", "check", path, "--json"]
    options = {"stdout": subprocess.PIPE, "text": True, "env": {**os.environ, "HARNESS_CACHE": str(cache)}}
    audit, _, usage = benchmark.pedantic(subprocess.run, [command], options).stdout.strip().rpartition("\n")
    benchmark.extra_info.update(zip(("cpu_seconds", "peak_mb"), map(float, usage.split()), strict=True))
    print(benchmark.extra_info)
    return json.loads(audit)["datasets"][0]


def test_audit(benchmark, folder, tmp_path):
    audit = audit_afresh(benchmark, folder, tmp_path)
    assert audit["counts"]["test"]["fish"] == 2 * audit["images"]["test"]
    assert benchmark.extra_info["peak_mb"] < sum(audit["images"].values()) * WIDTH * HEIGHT * 3 / 2**20


def test_what_a_cached_run_does_with_its_data(benchmark, folder):
    def again():
        start, dataset = time.process_time(), open_dataset("own", folder)
        check_dataset(dataset)
        record = data_record(dataset)
        benchmark.extra_info["cpu_seconds"] = time.process_time() - start
        return record

    first = again()
    assert benchmark.pedantic(again, rounds=1) == first
    print(benchmark.extra_info)


def test_audit_of_suim(benchmark, real_data, tmp_path):
    assert audit_afresh(benchmark, real_data / "suim", tmp_path)["images"] == {"train": 1509, "test": 110}
