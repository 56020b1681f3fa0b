"""`harness predict` as a whole command, with its peak memory, which Linux never gives as less than pytest's own.

SegFormer and Mask R-CNN are the published networks with random weights. The 24 megapixels of objects are predicted by
a stand-in that finds patches of colour, since an untrained detector gives nothing to merge.
"""

import os
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

from harness import Size
from harness.data.scenes import draw_scene
from harness.registry import methods
from tests.harness.inference.known import BLOBS, store_run, survey_image, write_video

pytestmark = pytest.mark.benchmark

LAUNCH = """
from harness import cli, registry
from tests.harness.inference.known import BLOBS
registry._offered()["blobs"] = BLOBS
cli.main()
"""


def scene(size):
    return cv2.resize(draw_scene(np.random.default_rng(0), Size(640, 480)).image, size)


def write_input(folder, kind):
    if kind.endswith("4K frames"):
        write_video(path := folder / "dive.mp4", [scene((3840, 2160))] * int(kind.split()[0]))
        return path
    image = survey_image()[0] if "objects" in kind else scene((6000, 4000) if kind == "24 MP" else (640, 480))
    Image.fromarray(image).save(path := folder / "image.png", compress_level=1)
    return path


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("segformer", "one image"),
        ("mask-rcnn", "one image"),
        ("segformer", "3 4K frames"),
        ("segformer", "30 4K frames"),
        ("mask-rcnn", "3 4K frames"),
        ("segformer", "24 MP"),
        ("blobs", "24 MP, 300 objects"),
    ],
)
def test_predict(benchmark, tmp_path, name, kind):
    run = store_run(tmp_path / "run", BLOBS if name == "blobs" else methods()[name])
    start = ["-c", LAUNCH] if name == "blobs" else ["-m", "harness"]
    every_mask = ["--threshold", "0"] if name == "mask-rcnn" else []
    command = [
        sys.executable,
        *start,
        "predict",
        run,
        write_input(tmp_path, kind),
        "--out",
        tmp_path / "out",
        *every_mask,
    ]

    def predict():
        process = subprocess.Popen(command, cwd=Path(__file__).parents[2], stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        assert status == 0
        benchmark.extra_info.update(peak_memory_mb=usage.ru_maxrss // 1024, cpu_seconds=usage.ru_utime + usage.ru_stime)

    benchmark.pedantic(predict)
    print(f"\n{name}, {kind}: {benchmark.extra_info}")
