"""Tiles cover the image, and what they saw is merged to what one look would have seen."""

import csv
import json
from collections import Counter
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image
from pycocotools import mask as coco_mask

import harness
from harness import Size
from harness.inference.prediction import Box, Instance
from harness.inference.seams import merge_instances
from harness.inference.tiles import blend_labels, lay_tiles
from tests.harness.inference.known import CLASSES, discs, survey_image

VGA = Size(640, 480)


def random_tiling(seed):
    rng = np.random.default_rng(seed)
    image, tile, overlap = Size(*rng.integers(1, 200, 2).tolist()), rng.integers(32, 90, 2), rng.uniform(0.05, 0.5)
    return rng, image, overlap, lay_tiles(image, Size(*tile.tolist()), overlap, VGA)


@pytest.mark.parametrize("seed", range(30))
def test_cores_share_out_the_image_and_neighbours_overlap(seed):
    _, image, overlap, rows = random_tiling(seed)
    owners = np.zeros(image[::-1], int)
    for tile in (tile for row in rows for tile in row):
        owners[tile.core.slices] += 1
        assert tile.core & tile.box == tile.core
        assert tile.box & Box(0, 0, *image) == tile.box
    assert (owners == 1).all()
    for one, following in zip(rows[0], rows[0][1:], strict=False):
        assert (one.box & following.box).size.width >= overlap * one.box.size.width


@pytest.mark.parametrize("seed", range(30))
def test_blending_by_strips_equals_a_sum_over_the_whole_image(seed):
    rng, image, _, rows = random_tiling(seed)
    shares = {tile.box: rng.random((*tile.box.size[::-1], 4), np.float32) for row in rows for tile in row}
    total = np.zeros((*image[::-1], 4))
    for box, each in shares.items():
        down, across = ([min(n + 1, side - n) for n in range(side)] for side in each.shape[:2])
        total[box.slices] += each * np.outer(down, across)[..., None]
    assert (blend_labels(rows, 4, shares.get) != total.argmax(2)).sum() <= 1  # A tie within rounding.


@pytest.mark.parametrize(
    ("image", "trained_on", "tiled"),
    [((4096, 2160), VGA, False), ((4000, 3000), VGA, True), ((6000, 4000), Size(4000, 3000), False)],
)
def test_auto_tiles_what_is_beyond_video_and_far_beyond_the_training_images(image, trained_on, tiled):
    assert lay_tiles(Size(*image), "auto", 0.25, trained_on)[0][0].box.size == (trained_on if tiled else image)


def test_300_objects_in_24_megapixels_are_each_counted_once_and_whole(cli, blobs):
    image, objects = survey_image()
    Image.fromarray(image).save("survey.bmp")
    done = cli("predict", blobs, "survey.bmp", "--json")
    assert (done.code, done.json["tiled"], done.json["capped"]) == (0, 1, {})
    [row] = csv.DictReader(Path("predictions/counts.csv").read_text().splitlines())
    counts = Counter(CLASSES[label] for label, _ in objects)
    assert {name: int(row[f"count_{name}"]) for name in CLASSES} == counts
    assert (row["total"], row["tiles"]) == ("300", "143")
    found = json.loads(Path("predictions/coco.json").read_text())["annotations"]
    assert sorted((each["category_id"] - 1, coco_mask.area(each["segmentation"])) for each in found) == sorted(objects)
    assert np.array_equal(np.asarray(Image.open("predictions/masks/survey.png")) > 0, image.any(2))


def test_without_tiles_the_cap_is_reached_and_reported(cli, blobs):
    Image.fromarray(survey_image(size=Size(900, 675))[0]).save("many.png")
    whole = cli("predict", blobs, "many.png", "--write", "csv")
    assert "The cap of 100 detections was reached in many.png" in whole.err
    assert Path("predictions/counts.csv").read_text().splitlines()[1].endswith(",100,1")
    for remedy in (("--tile", "320x240"), ("--set", "detections=400")):
        done = cli("predict", blobs, "many.png", "--write", "csv", "--json", *remedy)
        assert (sum(done.json["counts"].values()), done.json["capped"]) == (300, {})
    assert cli("predict", blobs, "many.png", "--threshold", "0.95", "--json").json["capped"] == {}


def test_objects_larger_than_a_tile_and_concave_ones_come_out_whole(blobs):
    image = np.zeros((1300, 1700, 3), np.uint8)
    cv2.circle(image, (850, 650), 600, (255, 0, 0), 30)
    cv2.circle(image, (850, 650), 450, (0, 255, 0), -1)
    cv2.polylines(image, [np.array([(20, 20), (900, 20), (900, 12), (1600, 12)])], False, (0, 0, 255), 3)
    found = harness.load_run(blobs).predict(image, tile=VGA)
    assert sorted((each.label, each.area) for each in found.instances) == list(enumerate((image > 0).sum((0, 1))))


def test_masks_of_a_large_image_are_found_small_and_enlarged(blobs):
    image = discs((3840, 2160), 200, [(3000, 1500, 1, 255)])
    [found] = harness.load_run(blobs).predict(image).instances
    assert np.abs(np.subtract(list(vars(found.box).values()), (2800, 1300, 3201, 1701))).max() <= 9


def seen(tile, box, label=0, score=0.9):
    part = box & tile.box
    return Instance(label, score, part, np.ones(part.size[::-1], bool))


LEFT, RIGHT = lay_tiles(Size(160, 100), Size(100, 100), 0.4, VGA)[0]
"""They share x from 60 to 100."""


def test_touching_objects_stay_apart_though_the_tiles_disagree_a_little():
    left = [seen(LEFT, Box(50, 10, 120, 30)), seen(LEFT, Box(50, 30, 120, 50))]
    right = [seen(RIGHT, Box(50, 12, 120, 33)), seen(RIGHT, Box(50, 33, 120, 52))]
    merged = merge_instances([(LEFT, left), (RIGHT, right)])
    assert {each.box for each in merged} == {Box(50, 10, 120, 33), Box(50, 30, 120, 52)}


def test_a_misnamed_sliver_takes_the_class_of_the_whole():
    fish = Box(95, 10, 140, 30)
    [merged] = merge_instances([(LEFT, [seen(LEFT, fish, 1, 0.99)]), (RIGHT, [seen(RIGHT, fish, 0, 0.6)])])
    assert (merged.label, merged.score, merged.box) == (0, 0.6, fish)


def test_an_overlap_does_not_get_the_false_detections_of_both_tiles():
    own, foreign = Box(62, 10, 72, 20), Box(86, 10, 96, 20)
    assert [each.box for each in merge_instances([(LEFT, [seen(LEFT, own), seen(LEFT, foreign)]), (RIGHT, [])])] == [
        own
    ]


def test_an_object_that_each_tile_puts_on_the_others_side_is_kept():
    merged = merge_instances([(LEFT, [seen(LEFT, Box(72, 0, 92, 9))]), (RIGHT, [seen(RIGHT, Box(68, 0, 88, 9))])])
    assert len(merged) == 1


def test_semantic_tiles_leave_no_seam_and_keep_what_one_look_loses(brightest):
    labels = np.random.default_rng(0).integers(3, size=(211, 307), dtype=np.uint8)
    image, model = 255 * np.eye(3, dtype=np.uint8)[labels], harness.load_run(brightest)
    assert np.array_equal(model.predict(image, tile="64x48").mask, labels)
    assert (model.predict(image).mask == labels).mean() < 0.6


@pytest.mark.parametrize("seed", range(20))
def test_run_lengths_from_a_box_equal_pycocotools_on_the_whole_image(seed):
    rng = np.random.default_rng(seed)
    mask = rng.random(rng.integers(1, 9, 2)) < rng.choice([0.1, 0.6, 1])
    mask.flat[rng.integers(mask.size)] = True
    box = Box.around(mask)
    ours = Instance(0, 1, box, mask[box.slices]).rle(Size(*mask.shape[::-1]))
    assert ours["counts"] == coco_mask.encode(np.asfortranarray(mask))["counts"].decode()
