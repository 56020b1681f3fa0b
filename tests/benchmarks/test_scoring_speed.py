"""What intervals, ranks and a large test split cost. Mask AP itself is a row of `tests/benchmarks/peers`."""

import json
import os
import subprocess
import sys
import time
from statistics import median

import numpy as np
import pytest
from hotcoco import mask as rle
from PIL import Image

from harness.scoring.score import score_with_evidence
from harness.scoring.truth import load_truth
from harness.stats.bootstrap import estimate, resamples
from harness.stats.estimate import RESAMPLES, Estimate, shared_ranks

pytestmark = pytest.mark.benchmark

PYCOCOTOOLS = """
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
truth = COCO("truth.json")
evaluation = COCOeval(truth, truth.loadRes("results.json"), "segm")
evaluation.evaluate(); evaluation.accumulate(); evaluation.summarize()
print(100 * evaluation.stats[0])
"""
RESULT = """
import json
from pathlib import Path
from harness.scoring.truth import load_truth
from harness.stats.analysis import analyse
print(json.dumps(analyse(load_truth(Path("truth.json")), Path("results.json"))[0]))
"""


def write_case(folder, images, detections):
    """Two objects an image at 640x480, and detections scattered around them."""
    rng, angles = np.random.default_rng(0), np.linspace(0, 2 * np.pi, 40, endpoint=False)
    circle = np.stack([np.cos(angles), np.sin(angles)], 1)
    annotations, results = [], []
    for image in range(images):
        for _ in range(2):
            points = circle * rng.uniform(15, 150) * rng.uniform(0.9, 1, (40, 1)) + rng.uniform(100, 400, 2)
            common = {"image_id": image, "category_id": int(rng.integers(7))}
            truth = {"id": len(annotations) + 1, "segmentation": [points.ravel().tolist()], "iscrowd": 0}
            annotations.append({**common, **truth, "area": rle.area(rle.fr_poly(points.ravel().tolist(), 480, 640))})
            for rank in range(1, detections // 2 + 1):
                mask = rle.fr_poly((points + rng.normal(0, 3 * rank, 2)).ravel().tolist(), 480, 640)
                segmentation = {**mask, "counts": mask["counts"].decode()}
                results.append({**common, "segmentation": segmentation, "score": rng.random() / rank})
    listed = [{"id": id, "file_name": f"{id}.jpg", "width": 640, "height": 480} for id in range(images)]
    categories = [{"id": id, "name": str(id)} for id in range(7)]
    (folder / "truth.json").write_text(
        json.dumps({"info": {}, "images": listed, "annotations": annotations, "categories": categories})
    )
    (folder / "results.json").write_text(json.dumps(results))


def interleaved(*works):
    """The median seconds of each."""

    def timed(work):
        start = time.perf_counter()
        work()
        return time.perf_counter() - start

    return [median(each) for each in zip(*([timed(work) for work in works] for _ in range(3)), strict=True)]


@pytest.mark.parametrize("detections", [20, 100])
def test_1000_resamples_cost_less_than_two_evaluations(tmp_path, monkeypatch, capsys, detections):
    write_case(tmp_path, 1596, detections)
    monkeypatch.chdir(tmp_path)
    evidence = score_with_evidence(load_truth(tmp_path / "truth.json"), "test", tmp_path / "results.json")[1]
    ours, theirs = interleaved(lambda: (resamples.cache_clear(), estimate(evidence)), lambda: exec(PYCOCOTOOLS, {}))
    capsys.readouterr()
    print(f"\n1596 images x {detections}: {ours:.2f} s, or {ours / theirs:.2f} evaluations by pycocotools")
    assert ours < 2 * theirs


def test_ranks_of_1000_entries(benchmark):
    rng = np.random.default_rng(0)
    plain = [Estimate((value,), rng.normal(size=RESAMPLES), 2, "", "").plain() for value in rng.uniform(20, 80, 1000)]
    assert min(benchmark(lambda: shared_ranks([Estimate.read(each, "") for each in plain]))) == 1


def test_16000_images_with_100_masks_each_stay_under_4_gib(tmp_path):
    """All that a run stores: scores, intervals and breakdowns. The images are 40 copies of 400."""
    write_case(tmp_path, 400, 100)
    truth, results = (json.loads((tmp_path / name).read_text()) for name in ("truth.json", "results.json"))

    def copy(items, key, number):
        return [{**each, key: each[key] + 400 * number} for each in items]

    for part, key in (("images", "id"), ("annotations", "image_id")):
        truth[part] = [each for number in range(40) for each in copy(truth[part], key, number)]
    truth["annotations"] = [{**each, "id": id} for id, each in enumerate(truth["annotations"], 1)]
    (tmp_path / "truth.json").write_text(json.dumps(truth))
    with (tmp_path / "results.json").open("w") as file:
        for number in range(40):
            file.write(("," if number else "[") + json.dumps(copy(results, "image_id", number))[1:-1])
        file.write("]")
    for id in range(400):
        Image.new("RGB", (640, 480), (id % 7, id % 200, 150)).save(tmp_path / f"{id}.jpg")
    with subprocess.Popen([sys.executable, "-c", RESULT], cwd=tmp_path, stdout=subprocess.PIPE) as process:
        result = json.load(process.stdout)
        usage = os.wait4(process.pid, 0)[2]
    (tmp_path / "results.json").unlink()
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 2**30
    print(f"\npeak {peak:.2f} GiB, {usage.ru_utime + usage.ru_stime:.0f} s of CPU")
    assert len(result["per_image"]["scores"]) == 16000
    assert peak < 4
