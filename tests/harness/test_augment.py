import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from harness import Recipe, Size
from harness.compute.batches import InstanceBatches, SemanticBatches
from harness.data.augment import augment, distort_colours, input_size, padded_size
from harness.data.load import load_dataset

RECIPES = [
    Recipe(steps=1, size="96x64", scale=(0.5, 2.5), max_class_share=0.75),
    Recipe(steps=1, size="96x96", resize="fit", pad="size", scale=(0.5, 2)),
    Recipe(steps=1, size="160x96", resize="fit", pad=32, scale=(0.5, 1.5)),
    Recipe(steps=1, size="160x96", resize="fit", pad=32, scale=(0.6, 1), augment="short-side"),
    Recipe(steps=1, size="160x96", resize="fit", scale=(0.6, 1), augment="detr"),
]


@settings(max_examples=150, deadline=None, derandomize=True)
@given(st.sampled_from(RECIPES), st.integers(100, 300), st.integers(100, 300), st.integers(0, 10**6))
def test_labels_stay_on_their_pixels_and_within_the_size(recipe, width, height, seed):
    rng = np.random.default_rng(seed)
    labels = np.zeros((height, width), np.uint8)
    labels[rng.integers(height // 2) :, : rng.integers(width // 4, width)] = 1
    image, [mask] = augment(rng, np.dstack([labels * 255] * 3), [labels], recipe, semantic=True)
    assert mask.shape == image.shape[:2]
    assert (image[mask == 1] >= 60).all()
    assert (image[mask == 0] <= 195).all()
    assert max(mask.shape) <= max(recipe.size)
    assert min(mask.shape) <= min(recipe.size)


@pytest.mark.parametrize(
    ("fields", "original", "resized", "padded"),
    [
        ({"size": "640x480"}, (1920, 1080), (640, 480), (640, 480)),
        ({"size": "1333x800", "resize": "fit", "pad": 32}, (640, 480), (1067, 800), (1088, 800)),
        ({"size": "1333x800", "resize": "fit", "pad": 32}, (1080, 1920), (750, 1333), (768, 1344)),
        ({"size": 1024, "resize": "fit", "pad": "size"}, (640, 480), (1024, 768), (1024, 1024)),
    ],
)
def test_test_sizes(fields, original, resized, padded):
    recipe = Recipe(steps=1, **fields)
    assert input_size(Size(*original), recipe) == resized
    assert padded_size([Size(*resized)], recipe) == padded


def test_shorter_sides_step_by_32():
    recipe, rng = (
        Recipe(steps=1, size="1333x800", resize="fit", augment="short-side", scale=(0.8, 1)),
        np.random.default_rng(0),
    )
    sides = {augment(rng, np.zeros((30, 40, 3), np.uint8), [], recipe)[0].shape[0] for _ in range(60)}
    assert sides == set(range(640, 801, 32))


def test_windows_of_one_class_are_drawn_again():
    labels = np.zeros((64, 256), np.uint8)
    labels[:, 128:] = 1

    def mixed(share):
        recipe, rng = Recipe(steps=1, size="64x32", scale=(4, 4), max_class_share=share), np.random.default_rng(0)
        return sum(
            0.2 < augment(rng, np.dstack([labels] * 3), [labels], recipe, True)[1][0].mean() < 0.8 for _ in range(100)
        )

    assert mixed(1) < 35 < 70 < mixed(0.75)


def test_grey_stays_grey_and_within_the_distortion_bounds():
    rng = np.random.default_rng(0)
    pixels = np.array([distort_colours(rng, np.full((1, 1, 3), 100, np.uint8))[0, 0] for _ in range(300)])
    assert (pixels == pixels[:, :1]).all()
    assert 34 <= pixels.min() < 60 < 150 < pixels.max() <= 198


def test_padding_is_zero_and_ignored_and_an_epoch_shows_each_image_once(scenes):
    dataset = load_dataset("a", "semantic", scenes)
    recipe = Recipe(steps=1, batch=4, size="128x96", scale=(0.5, 0.5), flip=0, mean=(10, 20, 30), std=(2, 2, 2))
    batches = SemanticBatches(dataset.splits["train"].samples, recipe, 0, dataset)
    images, labels = batches.arguments(batches[0], torch.device("cpu"))
    assert images.is_contiguous(memory_format=torch.channels_last)
    assert images[0, :, 0, 0].tolist() == ((batches[0]["pixels"][0, 0, 0] - torch.tensor([10, 20, 30])) / 2).tolist()
    assert (labels != 255).sum() == 4 * 64 * 48
    assert not (images * (labels == 255)[:, None]).any()
    first, second = (
        [int(image.sum()) for index in pair for image in batches[index]["pixels"]] for pair in ((0, 1), (2, 3))
    )
    assert len(set(first)) == 8
    assert first != second
    assert sorted(first) == sorted(second)


def test_boxes_are_tight_and_objects_outside_the_window_are_dropped(scenes):
    from torchvision.ops import masks_to_boxes

    samples = load_dataset("a", "instance", scenes).splits["train"].samples
    batches = InstanceBatches(samples, Recipe(steps=1, size="64x64", resize="fit", pad="size", scale=(3, 3)), 0)
    _, targets = batches.arguments(batches[0], torch.device("cpu"))
    assert 0 < sum(len(each.labels) for each in targets) < sum(len(sample.objects) for sample in samples)
    for each in targets:
        assert torch.equal(each.boxes, masks_to_boxes(each.masks) + torch.tensor([0, 0, 1, 1]))
