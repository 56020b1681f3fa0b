"""The images of the benchmark, as our datasets and as mmsegmentation reads them."""

import os
import shutil
from pathlib import Path

from PIL import Image

from harness.data.generate import write_scenes
from harness.data.images import resize_labels
from harness.data.load import load_dataset
from harness.data.masks import read_truth


def scenes(bench, size, train=2, test=1):
    """The folder of generated scenes. It lists six semantic classes, as SUIM has."""
    if not (folder := bench.folder / f"scenes-{size}-{train}-{test}").exists():
        write_scenes(folder, {"train": train, "test": test}, 0, size)
        with (folder / "classes.txt").open("a") as file:
            file.write("diver\nwreck\n")
    return folder


def suim(bench):
    """Its folder, the dataset, and what to call it. Without HARNESS_TEST_DATA, scenes stand in."""
    count = bench.flags.test_images
    if not (real := os.environ.get("HARNESS_TEST_DATA")):
        folder, title = scenes(bench, bench.flags.size, 16, count or 110), "generated scenes"
    elif not count:
        folder, title = Path(real, "suim").resolve(), "SUIM"
    else:
        folder, title = bench.folder / "suim", "a part of SUIM"
        for part in Path(real, "suim").glob("*/*/"):
            (copy := folder / part.parent.name / part.name).mkdir(parents=True, exist_ok=True)
            for file in sorted(part.glob("*.*"))[:count]:
                shutil.copyfile(file, copy / file.name)
    return folder, load_dataset("suim", "semantic", folder), title


def for_mmseg(folder, samples, dataset, size=None):
    """The same image files, with masks as indices and perhaps resized. Its users convert once, so this is not timed."""
    for part in ("images", "masks"):
        (folder / part).mkdir(parents=True)
    for sample in samples:
        (folder / "images" / f"{sample.name}.jpg").symlink_to(sample.image)
        labels = read_truth(sample, dataset)
        Image.fromarray(resize_labels(labels, size) if size else labels).save(folder / "masks" / f"{sample.name}.png")
    return folder
