"""What every registered method must do. A new method is enrolled by being registered."""

import json
import shutil
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest
from hotcoco import mask as rle
from PIL import Image

from harness.data.generate import write_scenes
from harness.recipe import Recipe, Size
from harness.registry import methods
from harness.settings import RunOptions
from harness.source import source_digests

NAMES = sorted(name for name, method in methods().items() if not method.adapter)
DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]
BRIEFLY = {"steps": 40, "optimizer": "adamw", "lr": 0.002, "param_rules": [], "schedule": "constant", "scale": [1, 1]}
"""Just long enough that predictions depend on the image. Blank ones would agree whatever the batch."""
LONGER = {name: {"steps": 100} for name in ("fcn", "pspnet", "deeplabv3plus", "seaformer")}
LONGER["s4net"] = {"steps": 100, "size": "128x96"}


def run(cli, name, data, device, *more):
    suite = {"dataset": "own", "presets": {"smoke": {**BRIEFLY, **LONGER.get(name, {})}}, "rows": [{"method": name}]}
    Path("suite.yaml").write_text(json.dumps(suite))
    flags = "--preset", "smoke", "--data", f"own={data}", "--device", device, "--json"
    [row] = cli("run", "suite.yaml", *flags, *more).rows
    return row


def detections(row):
    by_image = defaultdict(list)
    for each in json.loads(Path(row["predictions"]).read_text()):
        by_image[each["image_id"]].append(each)
    return by_image


def assert_same_detections(ours, theirs):
    assert {image: len(found) for image, found in ours.items()} == {
        image: len(found) for image, found in theirs.items()
    }
    for image, found in ours.items():
        for one in found:
            twins = [
                other
                for other in theirs[image]
                if other["category_id"] == one["category_id"] and abs(other["score"] - one["score"]) < 1e-4
            ]
            pairs = ([one["segmentation"], other["segmentation"]] for other in twins)
            differing = [rle.area(rle.merge(pair)) - rle.area(rle.merge(pair, intersect=True)) for pair in pairs]
            assert min(differing, default=10**6) <= 8


@pytest.fixture(scope="module")
def orders(tmp_path_factory):
    """One dataset with test images of two shapes, and its copy in which their names and ids run backwards."""
    forwards, tall = (tmp_path_factory.mktemp("orders") / "data" for _ in range(2))
    write_scenes(forwards, {"train": 8, "test": 4}, seed=1, size=Size(128, 96))
    write_scenes(tall, {"test": 2}, seed=2, size=Size(80, 112))
    for path in forwards.glob("train/masks/*"):  # A briefly trained network would see water everywhere.
        Image.open(path).point(lambda label: label or 255).save(path)
    coco, more = (json.loads((each / "annotations/test.json").read_text()) for each in (forwards, tall))
    for path in tall.glob("test/*/*"):
        path.rename(forwards / path.relative_to(tall).with_stem(f"test_{int(path.stem[5:]) + 4:05}"))
    coco["images"] += [{**e, "id": e["id"] + 4, "file_name": f"test_{e['id'] + 3:05}.jpg"} for e in more["images"]]
    coco["annotations"] += [{**each, "image_id": each["image_id"] + 4} for each in more["annotations"]]
    (forwards / "annotations/test.json").write_text(json.dumps(coco))

    backwards = shutil.copytree(forwards, tall.with_name("backwards"))
    for path in list(backwards.glob("test/*/*")):
        path.rename(path.with_stem(str(99 - int(path.stem[5:]))))
    for image in coco["images"]:
        image |= {"id": 100 - image["id"], "file_name": f"{100 - image['id']}.jpg"}
    for each in coco["annotations"]:
        each["image_id"] = 100 - each["image_id"]
    (backwards / "annotations/test.json").write_text(json.dumps(coco))
    return forwards, backwards


def label_images(row):
    return [np.asarray(Image.open(path)) for path in sorted(Path(row["predictions"]).glob("*.png"))]


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("name", NAMES)
def test_trains_and_its_stored_weights_predict_the_same_in_other_batches_and_order(name, device, cli, orders):
    trained = run(cli, name, orders[0], device)
    assert trained["status"] == "done"
    assert min(trained["measured"][cost] for cost in ("params", "gflops", "fps")) > 0

    weights = Path(trained["run"]) / "weights.safetensors"
    again = run(cli, name, orders[1], device, "--set", f"weights={weights}", "--set", "test_batch=3")
    assert again["run"] != trained["run"]
    if methods()[name].task == "semantic":
        ours, theirs = label_images(again)[::-1], label_images(trained)
        assert min((theirs[index] != theirs[index + 1]).mean() for index in range(3)) > 0.01
        assert max((one != other).sum() for one, other in zip(ours, theirs, strict=True)) <= 8
    else:
        theirs = detections(trained)
        assert sum(any(rle.area(each["segmentation"]) > 30 for each in found) for found in theirs.values()) >= 4
        assert_same_detections({100 - image: found for image, found in detections(again).items()}, theirs)


@pytest.mark.parametrize("name", NAMES)
def test_description_is_complete_and_outside_the_hashed_code(name):
    method = methods()[name]
    assert not type(method.options).model_fields.keys() & {*Recipe.model_fields, *RunOptions.model_fields}
    assert (Path(__file__).parent / "learning" / f"{name}.yaml").is_file()
    module = method.build.partition(":")[0]
    assert module in source_digests(module)
    assert module.rpartition(".")[0] not in source_digests(module)


def test_descriptions_import_no_torch():
    code = "import sys; from harness.registry import methods; methods(); sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
