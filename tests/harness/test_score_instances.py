"""Mask AP through `harness score`, against pycocotools and by hand."""

import copy
import json
from pathlib import Path

import numpy as np
import pytest
from pycocotools import mask as coco_mask
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

NAMES = ["mAP", "AP50", "AP75", "APs", "APm", "APl"]
HEIGHT, WIDTH = 150, 200


def polygon(rng):
    angles = np.sort(rng.uniform(0, 2 * np.pi, 7))
    radius = rng.choice([8, 30, 90]) * rng.uniform(0.7, 1, 7)
    return np.stack([np.cos(angles), np.sin(angles)], 1) * radius[:, None] + rng.uniform(0, [WIDTH, HEIGHT])


def encoded(points, height=HEIGHT, width=WIDTH):
    [rle] = coco_mask.frPyObjects([np.ravel(points).tolist()], height, width)
    return {"size": rle["size"], "counts": rle["counts"].decode()}


def uncompressed(rle):
    flat = np.concatenate([[0], coco_mask.decode(rle).ravel("F")])
    return {
        "size": rle["size"],
        "counts": np.diff(np.flatnonzero(np.diff(flat)), prepend=0, append=flat.size - 1).tolist(),
    }


def random_case(seed):
    """Polygons, both kinds of RLE, crowds, tied scores, empty images, an empty class, and over 100 detections."""
    rng = np.random.default_rng(seed)
    ids = rng.permutation(50)[:12].tolist()
    categories = [{"id": id, "name": f"class {id}"} for id in (9, 2, 5, 7)]
    annotations, results = [], []
    for image in ids:
        for _ in range(rng.integers(6)):
            points, category, form = polygon(rng), int(rng.choice([9, 2, 5])), rng.integers(6)
            rle = encoded(points)
            segmentation = uncompressed(rle) if form < 2 else rle if form == 2 else [points.ravel().tolist()]
            common = {"image_id": image, "category_id": category}
            area = float(coco_mask.area(rle) * rng.uniform(0.9, 1.1))
            annotations.append(
                {
                    **common,
                    "id": len(annotations) + 1,
                    "segmentation": segmentation,
                    "area": area,
                    "iscrowd": int(form == 0),
                }
            )
            for _ in range(rng.integers(3)):
                results.append({**common, "segmentation": encoded(points + rng.normal(0, 1.5, (7, 2)))})
        for _ in range(330 if image == ids[0] else rng.integers(3)):
            results.append(
                {"image_id": image, "category_id": int(rng.choice([9, 2, 7])), "segmentation": encoded(polygon(rng))}
            )
    results = [{**each, "score": round(rng.random(), 2)} for each in results]
    images = [{"id": id, "file_name": f"{id}.jpg", "height": HEIGHT, "width": WIDTH} for id in ids]
    return {"info": {}, "images": images, "annotations": annotations, "categories": categories}, results


def reference(truth, results):
    coco = COCO()
    coco.dataset = copy.deepcopy(truth)
    coco.createIndex()
    evaluation = COCOeval(coco, coco.loadRes(copy.deepcopy(results)), "segm")
    evaluation.evaluate()
    evaluation.accumulate()
    evaluation.summarize()
    by_class = evaluation.eval["precision"][..., 0, -1].mean((0, 1))
    percent = lambda values: [None if value < 0 else 100 * value for value in values]  # noqa: E731
    names = [coco.cats[id]["name"] for id in evaluation.params.catIds]
    return dict(zip(NAMES, percent(evaluation.stats[:6]), strict=True)), dict(
        zip(names, percent(by_class), strict=True)
    )


@pytest.fixture
def score(cli):
    def run(truth, results, *flags):
        Path("truth.json").write_text(json.dumps(truth))
        Path("results.json").write_text(json.dumps(results))
        return cli("score", "--truth", "truth.json", "--predictions", "results.json", "--json", *flags)

    return run


@pytest.fixture
def perfect():
    truth, _ = random_case(0)
    truth["annotations"] = [
        each for each in truth["annotations"] if isinstance(each["segmentation"], list) and each["area"]
    ]
    results = [
        {**each, "segmentation": encoded(each["segmentation"][0]), "score": 0.5} for each in truth["annotations"]
    ]
    return truth, results


@pytest.mark.parametrize("seed", range(8))
def test_equals_pycocotools(score, seed):
    truth, results = random_case(seed)
    metrics, per_class = reference(truth, results)
    ours = score(truth, results).json
    assert 0 < metrics["mAP"] < 100
    assert ours["metrics"] == pytest.approx(metrics, abs=1e-9)
    assert ours["per_class"] == pytest.approx(per_class, abs=1e-9)
    assert ours["per_class"]["class 7"] is None

    agnostic = score(truth, results, "--class-agnostic").json["metrics"]
    for each in (*truth["annotations"], *results):
        each["category_id"] = 2
    assert agnostic == pytest.approx(reference(truth, results)[0], abs=1e-9)


def test_equals_pycocotools_on_real_polygons(score, real_data):
    truth, rng = json.loads((real_data / "uiis-sample/annotations/test.json").read_text()), np.random.default_rng(0)
    results = [
        {
            **{key: each[key] for key in ("image_id", "category_id")},
            "segmentation": encoded(np.reshape(each["segmentation"][0], (-1, 2)) + rng.normal(0, 4, 2), 640, 640),
            "score": rng.random(),
        }
        for each in truth["annotations"]
    ]
    assert score(truth, results).json["metrics"] == pytest.approx(
        reference({"info": {}, **truth}, results)[0], abs=1e-9, rel=0
    )


def test_truth_scores_100_even_with_an_annotation_id_of_0(score, perfect):
    truth, results = perfect
    truth["annotations"][0]["id"] = 0
    assert score(truth, results).json["metrics"]["mAP"] == pytest.approx(100)


def test_no_predictions_score_0(score, perfect):
    assert score(perfect[0], []).json["metrics"]["mAP"] == 0


def test_wrong_labels_matter_only_with_classes(score, perfect):
    truth, results = perfect
    results = [{**each, "category_id": 7} for each in results]
    assert score(truth, results).json["metrics"]["mAP"] == 0
    assert score(truth, results, "--class-agnostic").json["metrics"]["mAP"] == pytest.approx(100)


def test_a_box_beside_the_mask_changes_nothing(score):
    truth, results = random_case(1)
    assert (
        score(truth, [{**each, "bbox": [0, 0, WIDTH, HEIGHT]} for each in results]).json == score(truth, results).json
    )


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"image_id": 999}, "no image 999"),
        ({"category_id": 3}, "no category 3"),
        ({"score": float("nan")}, "finite"),
        ({"segmentation": encoded([0, 0, 5, 0, 5, 5], 20, 30)}, "its mask is 30x20 and its image 200x150"),
        ({"segmentation": {"size": [HEIGHT, WIDTH], "counts": "!!"}}, "invalid RLE"),
        ({"segmentation": {"size": [HEIGHT, WIDTH], "counts": [5, 5]}}, "do not add up"),
        ({"segmentation": {"size": [HEIGHT, WIDTH], "counts": [2**40]}}, "less than or equal"),
        ({"segmentation": {"size": [HEIGHT, WIDTH], "counts": ""}}, "no run lengths"),
        ({"segmentation": [0, 0, 5, 0, 5, 5]}, "['segmentation'][0]: Input should be a valid array"),
        ({"segmentation": None}, "segmentation"),
    ],
)
def test_a_bad_prediction_is_refused_by_name(score, perfect, change, cause):
    truth, results = perfect
    results[2] |= change
    done = score(truth, results)
    assert (done.code, done.out) == (2, "")
    assert "results.json" in done.err
    assert cause in done.err


def test_ids_are_matched_as_they_are_written(score, perfect):
    truth, results = perfect
    names = {image["id"]: "1" * (index + 1) + "_" + "1" * (20 - index) for index, image in enumerate(truth["images"])}
    names[truth["images"][0]["id"]] = 7
    for image in truth["images"]:
        image["id"] = names[image["id"]]
    for each in (*truth["annotations"], *results):
        each["image_id"] = str(names[each["image_id"]])
    assert score(truth, results).json["metrics"]["mAP"] == pytest.approx(100)


def test_an_unused_parent_category_may_share_a_name(score, perfect):
    truth, results = perfect
    truth["categories"].append({"id": 0, "name": "class 9"})
    assert score(truth, results).json["metrics"]["mAP"] == pytest.approx(100)


def test_a_line_is_no_object_and_a_box_without_a_mask_is_refused(score, perfect):
    truth, results = perfect
    truth["annotations"].append({**truth["annotations"][0], "segmentation": [[0, 0, 9, 9]]})
    assert score(truth, results).json["metrics"]["mAP"] == pytest.approx(100)
    truth["annotations"][-1]["segmentation"] = []
    assert f"annotations {len(results)} have no mask" in score(truth, results).err
    for each in truth["annotations"]:
        each["segmentation"] = [[0.1, 0.1, 0.9, 0.1, 0.9, 0.9]]
    assert "polygons from 0 to 1" in score(truth, results).err
