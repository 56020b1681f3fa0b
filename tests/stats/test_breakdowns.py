"""Error kinds, curves, sizes, conditions and scores by image, on cases small enough to work out by hand."""

import json
from dataclasses import replace

import numpy as np
import pytest
from hotcoco import COCO, COCOeval
from PIL import Image

from harness.data.model import Split
from harness.scoring.instance import match
from harness.scoring.overlaps import find_overlaps
from harness.scoring.score import score
from harness.stats.analysis import analyse
from harness.stats.conditions import measure
from harness.stats.object_errors import TOUCHES, object_breakdowns
from tests.harness.test_score_instances import random_case
from tests.stats.cases import box_case, coco_case, mask_case


def by_kind(result, key):
    return {each["kind"]: each[key] for each in result["errors"]["kinds"]}


def test_each_kind_of_wrong_pixel(tmp_path):
    truth, predicted = np.zeros((2, 100, 100), np.uint8)
    truth[:50, :40], predicted[:50, :41] = 1, 1  # An outline that is off by one pixel.
    truth[60:70, :10], predicted[60:70, :10] = 1, 2
    truth[80:90, :20] = 2
    predicted[80:90, 60:90] = 2
    truth[95:], predicted[95:] = 255, 1
    result, _ = analyse(*mask_case(tmp_path, [truth], [predicted]))
    assert result["confusion"]["pixels"] == [[6850, 50, 300], [0, 2000, 100], [200, 0, 0]]
    assert by_kind(result, "count") == {"boundary": 50, "wrong class": 100, "missed": 200, "false object": 300}
    before = 6850 / 7400 + 2000 / 2150
    mended = [6900 / 7400 + 2000 / 2100, 6850 / 7400 + 2100 / 2150, 6850 / 7200 + 2000 / 2150 + 200 / 600]
    mended.append(7150 / 7400 + 2000 / 2150)
    assert list(by_kind(result, "gain").values()) == pytest.approx([100 * (each - before) / 3 for each in mended])
    sizes = [(each["objects"], each["score"]) for each in result["sizes"]["groups"]]
    assert sizes == [(2, 0), (1, pytest.approx(100 * 2000 / 2050)), (0, None)]
    assert result["per_image"] == {"metric": "mIoU", "names": ["000"], "scores": [pytest.approx(100 * before / 3)]}


def test_one_prediction_over_two_regions_is_charged_only_for_the_gap(tmp_path):
    truth, predicted = np.zeros((2, 20, 40), np.uint8)
    truth[:10, :10], truth[:10, 15:25], truth[18, 38], predicted[:10, :25] = 1, 1, 1, 1
    small = analyse(*mask_case(tmp_path, [truth], [predicted]))[0]["sizes"]["groups"][0]
    assert (small["objects"], small["score"]) == (2, pytest.approx(100 * 100 / 150))


def test_each_kind_of_wrong_detection(tmp_path):
    objects = [(0, 1, (50 * index, 0, 40, 40)) for index in range(4)]
    detections = [
        (0, 1, (0, 100, 40, 40), 0.9),
        (0, 1, (0, 0, 40, 40), 0.8),
        (0, 1, (0, 0, 40, 38), 0.7),
        (0, 1, (50, 0, 40, 10), 0.6),
        (0, 2, (100, 0, 40, 40), 0.95),
        (0, 2, (150, 0, 40, 10), 0.4),
    ]
    result, _ = analyse(*box_case(tmp_path, objects, detections, images=2))
    assert set(by_kind(result, "count").values()) == {1}
    before = 26 / 2  # Recall 0.25 at precision 1/2, in 101ths.
    mended = {"poor outline": 51 / 2, "wrong class": 26 + 25 * 2 / 3, "false object": 26, "missed": 34 / 2}
    expected = {kind: 100 * (mended.get(kind, before) - before) / 101 for kind in by_kind(result, "gain")}
    assert by_kind(result, "gain") == pytest.approx(expected)
    assert result["pr_curves"]["AP50"] == {"fish": [50] * 26 + [0] * 75}
    assert [each["objects"] for each in result["sizes"]["groups"]] == [0, 4, 0]
    assert result["per_image"]["scores"] == [pytest.approx(100 / 3 / 4), None]
    json.dumps(result, allow_nan=False)


@pytest.mark.parametrize("seed", range(3))
def test_curves_and_error_counts_equal_hotcocos(tmp_path, seed):
    truth, results = random_case(seed)
    truth["annotations"] = [each for each in truth["annotations"] if not each["iscrowd"]]
    results = [{**each, "score": each["score"] + index * 1e-6} for index, each in enumerate(results)]
    dataset, path = coco_case(tmp_path, truth, results)
    overlaps = find_overlaps(dataset, dataset.splits["test"], path, TOUCHES, across=True)
    ours = object_breakdowns(overlaps, match(overlaps), score(dataset, "test", path))
    coco = COCO(truth)
    peer = COCOeval(coco, coco.load_res(results), "segm")
    peer.evaluate()
    peer.accumulate()
    counts = peer.tide_errors()["counts"]
    assert list(by_kind(ours, "count").values()) == [counts[k] for k in ("Loc", "Cls", "Dupe", "Both", "Bkg", "Miss")]
    for name, iou in (("AP50", 0), ("AP75", 5)):
        curve = 100 * np.asarray(peer.eval["precision"])[iou, :, 0, 0, -1]
        assert ours["pr_curves"][name]["class 2"] == pytest.approx(curve, abs=0.006)


def test_nothing_found_and_nothing_to_find(tmp_path):
    result, _ = analyse(*box_case(tmp_path, [(0, 1, (0, 0, 40, 40))], []))
    assert (result["intervals"]["mAP"], by_kind(result, "count")["missed"]) == ([0, 100], 1)
    result, _ = analyse(*box_case(tmp_path, [], [(0, 1, (0, 0, 40, 40), 1)]))
    assert (result["intervals"], by_kind(result, "count")["false object"]) == ({}, 1)
    json.dumps(result, allow_nan=False)


def test_scores_by_the_state_of_the_water(tmp_path):
    """The darkest images are all wrong, and predict a class that none of them holds."""
    truths = [np.tile([0, 1 if index < 2 else 2], (8, 4)) for index in range(6)]
    dataset, path = mask_case(tmp_path, truths, [np.where(each, 2, 0) for each in truths])
    samples = [replace(each, image=tmp_path / f"{each.name}.jpg") for each in dataset.splits["test"].samples]
    for index, sample in enumerate(samples):
        Image.new("RGB", (8, 8), (40 * index,) * 3).save(sample.image)
    result, _ = analyse(replace(dataset, splits={"test": Split(tuple(samples))}), path)
    groups = result["conditions"]["brightness"]["groups"]
    assert [(each["label"], each["images"], each["score"]) for each in groups] == [
        ("low", 2, 50),
        ("middle", 2, 100),
        ("high", 2, 100),
    ]


def test_conditions_are_measured_in_cielab(tmp_path):
    """sRGB's blue is L 32.3, a 79.2, b -107.9."""
    blue, halves = np.full((64, 64, 3), (0, 0, 255)), np.repeat([0, 255], 32 * 64 * 3).reshape(64, 64, 3)
    dataset, _ = mask_case(tmp_path, [blue, halves], [])
    first, second = map(measure, dataset.splits["test"].samples)
    assert first == pytest.approx((np.hypot(79.2, 107.9), 0, 32.3), abs=0.2)
    assert second == pytest.approx((0, 50, 50), abs=0.2)
