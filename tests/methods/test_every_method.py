"""What every registered method must do. A new method is enrolled by being registered."""

import json
import shutil
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import pytest
from hotcoco import mask as rle

from harness.recipe import Recipe
from harness.registry import methods
from harness.settings import RunOptions
from harness.source import source_digests

NAMES = sorted(methods())
DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]


def run(cli, name, data, device, *more):
    Path("suite.yaml").write_text(f"dataset: own\nrows: [{{method: {name}}}]")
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


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("name", NAMES)
def test_trains_and_its_stored_weights_predict_the_same_in_other_batches_and_order(name, device, cli, scenes, tmp_path):
    trained = run(cli, name, scenes, device)
    assert trained["status"] == "done"
    assert min(trained["measured"][cost] for cost in ("params", "gflops", "fps")) > 0

    turned = shutil.copytree(scenes, tmp_path / "turned")
    coco = json.loads((turned / "annotations/test.json").read_text())
    for image in coco["images"]:
        image["id"] = 100 - image["id"]
    for each in coco["annotations"]:
        each["image_id"] = 100 - each["image_id"]
    (turned / "annotations/test.json").write_text(json.dumps(coco))
    weights = Path(trained["run"]) / "weights.safetensors"
    again = run(cli, name, turned, device, "--set", f"weights={weights}", "--set", "test_batch=3")

    assert again["run"] != trained["run"]
    if methods()[name].task == "semantic":
        assert again["per_class"] == pytest.approx(trained["per_class"], abs=0.02)
    else:
        assert_same_detections({100 - image: found for image, found in detections(again).items()}, detections(trained))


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
