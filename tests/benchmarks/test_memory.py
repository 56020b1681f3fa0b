"""Memory over a long run, and over a large test split."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import psutil
import pytest
from PIL import Image

pytestmark = pytest.mark.benchmark
MIB = 1 << 20
SCATTER = '''
import torch

from harness.nn import Detections, InstanceNetwork


class Scatter(InstanceNetwork):
    """Finds 100 boxes in every image, at no cost."""

    def __init__(self, classes):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.ones(1))
        self.masks = torch.zeros(100, {height}, {width}, dtype=torch.bool)
        for index, mask in enumerate(self.masks):
            top, left = index // 10 * {height} // 12, index % 10 * {width} // 12
            mask[top : top + {height} // 5, left : left + {width} // 5] = True

    def loss(self, images, targets):
        return dict(nothing=self.weight.sum())

    def predict(self, images):
        return [Detections(torch.rand(100), torch.zeros(100, dtype=torch.int64), self.masks) for _ in images.sizes]
'''


@pytest.mark.parametrize(("method", "steps"), [("segformer", 3000), ("mask-rcnn", 600)])
def test_memory_stays_flat_over_a_long_run(cli, scenes, monkeypatch, method, steps):
    from harness.compute.loop import Training

    resident, step = [], Training.step

    def measured(self, micro_batches):
        step(self, micro_batches)
        resident.append(psutil.Process().memory_info().rss / MIB)

    monkeypatch.setattr(Training, "step", measured)
    Path("suite.yaml").write_text(f"dataset: own\nrows: [{{method: {method}}}]")
    flags = "--preset", "smoke", "--set", f"steps={steps}", "--set", "validations=20", "--checkpoint-seconds", 1
    assert cli("run", "suite.yaml", "--data", f"own={scenes}", "--device", "cpu", *flags).code == 0
    fifths = [max(part) for part in np.array_split(resident, 5)]
    print(f"\n{method}, {steps} steps: most MiB resident in each fifth: {np.round(fifths).tolist()}")
    assert fifths[-1] < 1.02 * fifths[1]


def test_predicting_and_scoring_16000_images_of_100_masks(tmp_path):
    width, height, rng = 160, 120, np.random.default_rng(0)
    (tmp_path / "annotations").mkdir()
    for split, count in (("train", 8), ("test", 16_000)):
        (tmp_path / split / "images").mkdir(parents=True)
        images, objects = [], []
        for id in range(count):
            pixels = Image.fromarray(rng.integers(0, 255, (6, 8, 3), np.uint8)).resize((width, height))
            pixels.save(tmp_path / split / f"images/{id}.jpg")
            images.append({"id": id, "file_name": f"{id}.jpg", "width": width, "height": height})
            for x, y in rng.integers(0, 90, (5, 2)).tolist():
                outline = [x, y, x + 32, y, x + 32, y + 24, x, y + 24]
                objects.append({"id": len(objects), "image_id": id, "category_id": 1, "segmentation": [outline]})
        coco = {"images": images, "annotations": objects, "categories": [{"id": 1, "name": "box"}]}
        (tmp_path / f"annotations/{split}.json").write_text(json.dumps(coco))
    (work := tmp_path / ".work").mkdir()
    (work / "scatter.py").write_text(SCATTER.format(width=width, height=height))
    (work / "suite.yaml").write_text("dataset: own\nrows: [{method: scatter.py, set: {steps: 1, size: 160x120}}]")
    command = [sys.executable, "-m", "harness", "run", "suite.yaml", "--data", f"own={tmp_path}", "--device", "cpu"]
    process = subprocess.Popen(command, cwd=work)
    _, status, usage = os.wait4(process.pid, 0)
    [predictions] = work.glob("runs/*/test-*/predictions.json")
    with predictions.open() as lines:
        masks = sum(line.startswith("{") for line in lines)
    peak = usage.ru_maxrss / 1024
    print(f"\n{masks:,} masks in {predictions.stat().st_size / MIB:.0f} MiB: at most {peak:.0f} MiB resident")
    assert (status, masks) == (0, 1_600_000)
    assert peak < 4096
