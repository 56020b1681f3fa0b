"""What training leaves in a run for later use: the count threshold, the enhancer, and the bundle of frozen weights."""

import json
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import save_file

import harness
from harness.compute.models import Model
from harness.data.coco import encode
from harness.data.model import Annotation, Sample, Split
from harness.inference.threshold import Threshold, choose_threshold
from harness.weights import WeightsInfo
from tests.harness.inference.known import BLOBS, CLASSES, NEGATIVE, Negative, discs

DOT = encode(np.ones((1, 1), bool))


def split_of(labels_by_image, crowds=()):
    objects = [tuple(Annotation(n, DOT, crowd=id in crowds) for n in own) for id, own in enumerate(labels_by_image)]
    return Split(tuple(Sample(str(id), Path(), id=id, objects=own) for id, own in enumerate(objects)), (7, 3))


def detection(image, label, score, mask=DOT):
    return {"image_id": image, "category_id": (7, 3)[label], "score": score, "segmentation": mask}


@pytest.mark.parametrize("seed", range(20))
def test_no_threshold_comes_nearer_to_the_true_total_than_the_chosen_one(seed):
    rng = np.random.default_rng(seed)
    truth = [rng.integers(2, size=rng.integers(5)).tolist() for _ in range(6)]
    found = [(int(rng.integers(6)), int(rng.integers(2)), int(rng.integers(12)) / 12) for _ in range(30)]

    def surplus(threshold):
        return abs(sum(score >= threshold for _, _, score in found) - sum(map(len, truth)))

    def error(threshold):
        counts = Counter((image, label) for image, label, score in found if score >= threshold)
        return sum(abs(counts[image, label] - truth[image].count(label)) for image, label in np.ndindex(6, 2)) / 6

    chosen = choose_threshold(split_of(truth), [detection(*each) for each in found])
    assert error(chosen.value) == chosen.error
    assert surplus(chosen.value) == min(surplus(score) for _, _, score in found)


def test_crowds_and_empty_masks_do_not_move_the_threshold():
    empty = detection(0, 0, 0.9, encode(np.zeros((1, 1), bool)))
    found = [empty, detection(0, 0, 0.6), detection(0, 0, 0.2), detection(1, 0, 0.1)]
    assert choose_threshold(split_of([[0], [0]], crowds=[1]), found) == Threshold(0.4, images=1, error=0)
    assert choose_threshold(split_of([[0]]), []) is choose_threshold(split_of([[]]), found) is None


def write_split(name, true, false):
    """One image with a labelled disc and an unlabelled one, of these brightnesses."""
    Path("data", name).mkdir(parents=True)
    image = discs((640, 480), 20 + len(name), [(100, 100, 0, true), (300, 300, 0, false)])
    Image.fromarray(image).save(f"data/{name}/{name}.png")
    coco = {
        "images": [{"id": 1, "file_name": f"{name}.png", "width": 640, "height": 480}],
        "categories": [{"id": id, "name": each} for id, each in enumerate(CLASSES, 1)],
        "annotations": [{"id": 1, "image_id": 1, "category_id": 1, "segmentation": encode(image[..., 0] == true)}],
    }
    Path("data", name, "_annotations.coco.json").write_text(json.dumps(coco))


@pytest.mark.parametrize("validated", [True, False])
def test_a_run_carries_the_threshold_of_its_validation_split_and_never_one_of_test(cli, toy, offered, validated):
    offered["blobs"] = BLOBS
    for name, brightnesses in {
        "train": (250, 240),
        "test": (240, 200),
        **({"val": (102, 51)} if validated else {}),
    }.items():
        write_split(name, *brightnesses)
    [row] = toy(rows="[{method: blobs, set: {batch: 1}}]", data="data").rows
    run, images = shutil.move(row["run"], "moved"), shutil.move("data/test", "new")
    shutil.rmtree("data")
    done = cli("predict", run, images, "--json")
    source, value = ("validation", (102 + 51) / 510) if validated else ("training", (250 + 240) / 510)
    assert done.json["threshold"] == {"source": source, "value": pytest.approx(value), "images": 1, "error": 0}
    assert f"chosen on 1 {source} images" in done.err


def assert_predicts_as_scored(run, scenes, stored, **options):
    model, images = harness.load_run(run, **options), sorted(scenes.glob("test/images/*"))
    assert len(np.unique(stored)) > 1
    assert (np.array([model.predict(image).mask for image in images]) != stored).sum() <= 8


def stored_labels(row):
    return np.array([Image.open(path) for path in sorted(Path(row["predictions"]).glob("*.png"))])


def test_a_moved_run_applies_its_enhancer_also_in_onnx(cli, toy, scenes, offered):
    offered["negative"] = NEGATIVE
    Model(Negative(), WeightsInfo("negative", [], False, {})).save(Path("enhancer.safetensors"))
    [row] = toy("--set", "enhancer=negative", "--set", "enhancer_weights=enhancer.safetensors").rows
    stored, run = stored_labels(row), Path(shutil.move(row["run"], "moved"))
    shutil.rmtree("runs")
    Path("enhancer.safetensors").unlink()
    assert_predicts_as_scored(run, scenes, stored)
    assert harness.load_run(run).trained_on == (128, 96)
    exported = cli("export", run, "--json").json
    assert (exported["enhancer"], exported["image_size"]) == ("negative", "128x96")

    (run / "enhancer.weights").rename("elsewhere")  # As in a run of a release that kept no copy.
    done = cli("predict", run, scenes / "test/images")
    assert (done.code, "--set enhancer_weights=FILE" in done.err) == (1, True)
    assert cli("export", run, "--bundle", "--set", "enhancer_weights=elsewhere").code == 0
    assert_predicts_as_scored(run, scenes, stored)


def test_a_bundle_neither_replaces_the_enhancer_nor_takes_in_other_files(cli, toy, offered):
    offered["negative"] = NEGATIVE
    for name in ("negative", "other"):
        Model(Negative(), WeightsInfo(name, [], False, {})).save(Path(name))
    run = Path(toy("--set", "enhancer=negative", "--set", "enhancer_weights=negative").rows[0]["run"])
    assert "is another file" in cli("export", run, "--bundle", "--set", "enhancer_weights=other").err
    assert (run / "enhancer.weights").read_bytes() == Path("negative").read_bytes()

    Path("private").mkdir()
    Path("private/notes").write_text("mine")
    for name, target in {"training.json": "private/notes", "method": "private", "enhancer.weights": None}.items():
        copy = shutil.copytree(run, Path(f"with {name}"), ignore=shutil.ignore_patterns(name))
        if target:
            (copy / name).symlink_to(Path(target).absolute())
        else:
            Path("negative").write_text("mine")  # At the path that the run records.
        assert (cli("export", copy, "--bundle", "--out", "bundle").code, Path("bundle").exists()) == (2, False)


def test_a_bundle_works_without_the_frozen_file_and_takes_no_other(cli, toy, scenes):
    for seed, name in enumerate(("stem", "other")):
        torch.manual_seed(seed)
        save_file(torch.nn.Conv2d(3, 8, 3).state_dict(), name)
    rows = "[{method: toy, set: {starts_from: 'https://example.org/stem'}}]"
    [row] = toy("--set", "pretrained=stem", rows=rows).rows
    run, stored = row["run"], stored_labels(row)
    assert cli("export", run, "--bundle", "--out", "bundle").code == 0
    Path("stem").rename("found")
    assert_predicts_as_scored("bundle", scenes, stored)
    assert toy("--set", "init=bundle", rows=rows).rows[0]["status"] == "done"

    lost = cli("predict", run, scenes / "test/images")
    assert (lost.code, "--bundle" in lost.err, "pretrained=false" in lost.err) == (1, True, False)
    assert "trained on another 'stem' file" in cli("export", run, "--bundle", "--set", "pretrained=other").err
    assert "exists already" in cli("export", run, "--bundle", "--out", "bundle").err
    assert len(cli("export", run, "--bundle", "--set", "pretrained=found", "--json").json["files"]) == 1
    Path("found").unlink()
    assert_predicts_as_scored(run, scenes, stored)


OWN_METHOD = """from torch import nn


class Net(nn.Module):
    def __init__(self, classes):
        super().__init__()
        self.layer = nn.Conv2d(3, classes, 3, padding=1)

    def forward(self, images):
        return self.layer(images)
"""


def test_a_bundle_of_a_method_in_a_file_runs_its_code_only_when_named(cli, toy, scenes):
    Path("net.py").write_text(OWN_METHOD)
    [row] = toy(rows="[{method: net.py, set: {steps: 3, batch: 2, size: 64x48}}]").rows
    assert cli("export", row["run"], "--bundle", "--out", "bundle").code == 0
    Path("net.py").unlink()
    refused = cli("predict", "bundle", scenes / "test/images")
    assert (refused.code, "--method bundle/method/net.py" in refused.err) == (2, True)
    assert not Path("predictions").exists()
    assert_predicts_as_scored("bundle", scenes, stored_labels(row), method="bundle/method/net.py")
