"""Each measure against hand arithmetic, OpenCV and scipy."""

import base64
import io
import math
import tracemalloc

import cv2
import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

from harness.data.find import open_dataset
from harness.describe import contrast, gallery
from harness.describe.image import measure_image
from harness.describe.measure import measure
from reports.datasets.measures import MEASURES
from tests.describe.drawn import box, painted, write_instances, write_label_images

BLUE, RED = (0, 40, 200), (240, 0, 0)


def opencv_distance(image, first, second):
    histograms = [
        cv2.calcHist([image], [0, 1, 2], each.astype(np.uint8), [8] * 3, [0, 256] * 3) for each in (first, second)
    ]
    return cv2.compareHist(*histograms, cv2.HISTCMP_BHATTACHARYYA)


def opencv_local(image, inside, labelled):
    outside, distances = labelled & ~inside, []
    for row, column in np.argwhere(inside & ndimage.binary_dilation(outside)):
        patch = slice(max(0, row - 2), row + 3), slice(max(0, column - 2), column + 3)
        distances.append(opencv_distance(image[patch].copy(), inside[patch], outside[patch]))
    return np.mean(distances)


@pytest.mark.parametrize(
    ("first", "second", "distance"),
    [([2, 6], [1, 3], 0), ([5, 0], [0, 1], 1), ([1, 1], [7, 0], math.sqrt(1 - math.sqrt(0.5))), ([1, 1], [0, 0], None)],
)
def test_the_distance_by_hand(first, second, distance):
    assert contrast.bhattacharyya(np.array(first), np.array(second)) == pytest.approx(distance, abs=1e-7)


def test_local_contrast_by_hand():
    """One pixel, whose colour 6 of the other 24 in its patch share: the coefficient is the root of 1/4."""
    bins = painted(0, (box(0, 0, 1, 5, (5, 5)) | box(1, 0, 1, 1, (5, 5)), 9), shape=(5, 5)).astype(np.int16)
    bins[2, 2] = 9
    found = contrast.local_contrast(bins, box(2, 2, 1, 1, (5, 5)), np.ones((5, 5), bool))
    assert found == pytest.approx(math.sqrt(0.5))


@pytest.mark.parametrize("seed", range(4))
def test_regions_and_their_contrast_equal_scipy_and_opencv(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(contrast, "_PATCHES_AT_ONCE", 20)
    random = np.random.default_rng(seed)
    labels = ndimage.gaussian_filter(random.random((4, 37, 53)), (0, 2, 2)).argmax(0).astype(np.uint8)
    image = (random.integers(0, 70, (37, 53, 3)) + 14 * labels[..., None] + 140 * (seed % 2)).astype(np.uint8)
    labels[labels == 3] = 255
    write_label_images(tmp_path, "wab", train=[(image, labels)], test=[(image[::-1], labels[::-1])])
    dataset = open_dataset(path=tmp_path)
    facts = measure_image(dataset.splits["train"].samples[0], dataset)
    expected, specks = [], 0
    for label in (1, 2):
        numbered, count = ndimage.label(labels == label, np.ones((3, 3)))
        for inside in (numbered == number + 1 for number in range(count)):
            specks += inside.sum() < 16
            if inside.sum() >= 16:
                both = opencv_distance(image, inside, labels == 0), opencv_local(image, inside, labels != 255)
                expected.append((label, inside.sum(), 100 * inside.mean(), *both))
    assert len(expected) > 3
    assert np.array(sorted(facts.objects.tolist())) == pytest.approx(np.array(sorted(expected)), abs=1e-5)
    assert facts.left_out == specks
    assert facts.class_pixels.tolist() == [(labels == label).sum() for label in range(3)]


def test_instances_that_overlap_and_crowds_equal_opencv(tmp_path):
    image = np.random.default_rng(0).integers(0, 100, (30, 40, 3), np.uint8)
    first, second, crowd = (box(*each, (30, 40)) for each in [(0, 0, 14, 20), (8, 15, 12, 9), (20, 25, 10, 15)])
    image[first] += 20
    image[crowd] += 35
    objects = [(0, second), (0, first), (0, crowd, True)]
    write_instances(tmp_path, ["fish"], train=[(image, objects)], test=[(image[::-1], objects)])
    dataset = open_dataset(path=tmp_path)
    facts = measure_image(dataset.splits["train"].samples[0], dataset)
    for found, inside in zip(facts.objects, (first, second), strict=True):
        assert found["global_contrast"] == pytest.approx(opencv_distance(image, inside, ~(first | second | crowd)))
        assert found["local_contrast"] == pytest.approx(opencv_local(image, inside, np.ones_like(inside)), abs=1e-6)
    assert (facts.left_out, facts.class_pixels.tolist()) == (1, [280 + 108 - 30 + 150])


@pytest.fixture(scope="module")
def by_hand(tmp_path_factory):
    """Four images of 100x100. Objects of exactly 1% and 30% are neither small nor large."""
    four = [(0, box(0, 0, 9, 11)), (0, box(0, 50, 10, 10)), (1, box(20, 0, 30, 100)), (1, box(60, 0, 31, 100))]
    three = [(0, box(10 * index, 0, 5, 5)) for index in range(3)]
    whole = [(1, box(0, 0, 100, 100))]
    images = [(painted(BLUE, *((mask, RED) for _, mask in each)), each) for each in (four, three, [], whole)]
    root = write_instances(
        tmp_path_factory.mktemp("hand"), ["fish", "reef", "robot"], train=images[:3], test=images[3:]
    )
    return measure(open_dataset(path=root))


def test_the_summary_by_hand(by_hand):
    area = 99 + 100 + 3000 + 3100 + 75 + 10_000
    painted_share = area / 40_000
    expected = {
        **{"images": 4, "classes": 3, "objects": 8, "most_objects": 4, "mean_objects": 2},
        **{"images_empty": 1, "images_from_3": 2, "images_over_3": 1, "images_over_3_percent": 25},
        **{"mean_area": area / 8, "mean_area_percent": area / 800},
        **{"small": 4, "small_percent": 50, "large": 2, "large_percent": 25},
        **{"global_contrast": 1, "local_contrast": 1},  # The object that fills its image has neither.
        "centre_percent": 100 * (25 * 50 + 15 * 50 + 2500) / area,
        **{"places_under_1000_percent": 100, "places_under_2000_percent": 100},
        **{"red": 240 * painted_share, "green": 40 * (1 - painted_share), "blue": 200 * (1 - painted_share)},
    }
    assert expected.keys() == MEASURES.keys()
    assert by_hand.summary == pytest.approx(expected, rel=1e-4)


def test_the_counts_by_hand(by_hand):
    classes = [(each.name, each.images, each.pixels, each.objects, each.objects_by_split) for each in by_hand.classes]
    assert classes == [
        ("fish", 2, 274, 5, {"train": 5, "test": 0}),
        ("reef", 2, 16_100, 3, {"train": 2, "test": 1}),
        ("robot", 0, 0, 0, {"train": 0, "test": 0}),
    ]
    assert by_hand.classes[1].pixels_percent == 40.25
    assert by_hand.images_by_objects == [1, 1, 0, 1, 1]
    assert by_hand.histograms["size"].counts == [0, 3, 1, 1, 0, 1, 2]
    assert by_hand.histograms["global_contrast"].counts == [0] * 19 + [7]
    assert np.flatnonzero(by_hand.histograms["red"].counts).tolist() == [0, 151 // 8, 240 // 8]
    corners = [by_hand.location[row][column] for row in (0, -1) for column in (0, -1)]
    assert corners == [3, 1, 1, 1]


def test_images_of_any_shape_are_stretched_to_one_frame(tmp_path):
    shapes = [(128, 640), (300, 64), (16, 16)]
    images = [(painted(BLUE, shape=s), painted(0, (box(0, s[1] // 2, s[0] // 2, s[1], s), 1), shape=s)) for s in shapes]
    found = measure(open_dataset(path=write_label_images(tmp_path, "wa", train=images[:2], test=images[2:])))
    assert np.array_equal(found.location, 3 * box(0, 32, 32, 32, (64, 64)))
    assert (found.summary["global_contrast"], found.summary["local_contrast"]) == (0, 0)
    assert [each.objects for each in found.classes] == [None, 3]


def test_a_speck_does_not_put_its_class_in_an_image(tmp_path):
    speckled = painted(0, (box(0, 0, 4, 4), 1), (box(50, 50, 3, 5), 2))
    write_label_images(tmp_path, "wab", train=[(painted(BLUE), speckled)], test=[(painted(RED), painted(1))])
    found = measure(open_dataset(path=tmp_path))
    assert [(each.images, each.pixels) for each in found.classes] == [(1, 9969), (2, 10_016), (0, 15)]
    assert {name for pair in found.gallery for name, _ in pair.key} == {"a"}


def test_the_gallery_has_every_rare_class_and_no_image_twice():
    labels = [{0}] * 50 + [set()] * 50 + [{0, 1}, {2}, {2}, {2}]
    first, further = gallery.choose(labels)
    assert first[:2] == [100, 101]
    assert len({*first, *further}) == 18
    assert all(labels[index] for index in first + further)


def test_an_annotation_shows_each_instance_in_its_own_colour(by_hand):
    pair = next(each for each in by_hand.gallery if each.name == "train0.png")
    mask = Image.open(io.BytesIO(base64.b64decode(pair.mask))).convert("RGB")
    areas = {colour: count for count, colour in mask.getcolors()}
    shown = [(name, areas[colour]) for name, colour in pair.key]
    assert shown == [("reef", 3100), ("reef", 3000), ("fish", 100), ("fish", 99)]


def test_images_are_not_kept(tmp_path, monkeypatch):
    monkeypatch.setattr("harness.data.parallel.cores", lambda: 1)
    shape = (240, 320)
    images = [
        (painted((n, 0, 0), shape=shape), painted(0, (box(9, 9, 9, 9, shape), 1), shape=shape)) for n in range(120)
    ]
    dataset = open_dataset(path=write_label_images(tmp_path, "wa", train=images[1:], test=images[:1]))
    tracemalloc.start()
    measure(dataset)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < sum(image.nbytes for image, _ in images) / 4
