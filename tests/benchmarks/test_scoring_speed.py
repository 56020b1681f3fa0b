"""`harness score` as a whole command, beside pycocotools doing the same work from the same files."""

import json
import subprocess
import sys
import time
from statistics import median

import numpy as np
import pytest
from hotcoco import mask as rle

pytestmark = pytest.mark.benchmark

PYCOCOTOOLS = """
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
truth = COCO("truth.json")
evaluation = COCOeval(truth, truth.loadRes("results.json"), "segm")
evaluation.evaluate(); evaluation.accumulate(); evaluation.summarize()
print(100 * evaluation.stats[0])
"""
HARNESS = "-m", "harness", "score", "--truth", "truth.json", "--predictions", "results.json", "--json"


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


def timed(folder, *args):
    start = time.perf_counter()
    done = subprocess.run([sys.executable, *args], cwd=folder, capture_output=True, text=True, check=True)
    return time.perf_counter() - start, done.stdout


@pytest.mark.parametrize(("images", "detections"), [(100, 20), (1596, 20), (1596, 100), (15960, 20)])
def test_mask_ap_from_files(tmp_path, images, detections):
    write_case(tmp_path, images, detections)
    rounds = [(timed(tmp_path, *HARNESS), timed(tmp_path, "-c", PYCOCOTOOLS)) for _ in range(3)]
    (_, ours), (_, theirs) = rounds[0]
    assert json.loads(ours)["metrics"]["mAP"] == pytest.approx(float(theirs.split()[-1]), abs=1e-9)
    our_time, their_time = (median(seconds for seconds, _ in side) for side in zip(*rounds, strict=True))
    ratio = their_time / our_time
    print(f"\n{images} images x {detections}: {our_time:.2f} s, pycocotools {their_time:.2f} s, {ratio:.1f}x")
