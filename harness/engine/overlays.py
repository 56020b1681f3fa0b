"""Truth and predictions as see-through pictures, to lay over an image."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from harness.data.coco import decode, object_rles, to_rle
from harness.data.images import resize_labels
from harness.data.masks import distinct_colours, palette, read_labels, read_truth
from harness.data.model import IGNORE, Dataset, Sample
from harness.recipe import Size
from harness.scoring.predictions import Prediction, read_predictions

SHOWN_SHARE = 0.5
"""A detection is drawn if it has this share of the best score in its image."""
MOST_SHOWN = 30
FILL = 120
"""The opacity inside a region, of 255."""
SKETCH = Size(32, 32)
_PALETTE = 256


@dataclass(frozen=True)
class Regions:
    places: np.ndarray
    """(H, W) uint8: 0 for nothing, and otherwise the number of a region, from 1."""
    labels: list[int]
    """The class of each."""


def _class_regions(labels: np.ndarray, dataset: Dataset) -> Regions:
    """Class 0, the background, stays unpainted."""
    return Regions(np.where(labels == IGNORE, np.uint8(0), labels), list(range(1, len(dataset.classes))))


def _object_regions(objects: Iterator[tuple[int, np.ndarray]], size: Size) -> Regions:
    """Where objects overlap the smaller shows. Large images are thinned, to no less than a thumbnail."""
    step = max(1, max(size) // 320)
    places = np.zeros((size.height, size.width), np.uint8)[::step, ::step].copy()
    areas, labels = np.full(_PALETTE, np.inf), []
    for number, (label, mask) in zip(range(1, _PALETTE), objects, strict=False):
        inside = mask[::step, ::step] > 0
        below = places[inside]
        areas[number] = len(below)
        places[inside] = np.where(areas[below] > len(below), number, below)
        labels.append(label)
    return Regions(places, labels)


def true_regions(sample: Sample, dataset: Dataset) -> Regions:
    if dataset.task == "semantic":
        return _class_regions(read_truth(sample, dataset), dataset)
    assert sample.size
    masks = map(decode, object_rles(sample))
    return _object_regions(zip((each.label for each in sample.objects), masks, strict=True), sample.size)


def _shown(found: list[Prediction]) -> list[Prediction]:
    found = sorted(found, key=lambda each: -each["score"])[:MOST_SHOWN]
    return [each for each in found if each["score"] >= SHOWN_SHARE * found[0]["score"]]


def predicted_regions(dataset: Dataset, predictions: Path) -> Iterator[Regions]:
    """Of each test image."""
    split = dataset.splits["test"]
    if dataset.task == "semantic":
        for sample in split.samples:
            yield _class_regions(read_labels(predictions / f"{sample.name}.png", dataset), dataset)
        return
    by_image: dict[str, list[Prediction]] = defaultdict(list)
    for each in read_predictions(predictions):
        found = by_image[image := str(each["image_id"])]
        found.append(each)
        if len(found) % 16 == 0:  # Most will never be drawn, and a large file's would fill the memory.
            by_image[image] = _shown(found)
    for sample in split.samples:
        assert sample.size
        objects = (
            (split.category_ids.index(each["category_id"]), decode(to_rle(each["segmentation"], sample.size)))
            for each in _shown(by_image[str(sample.id)])
        )
        yield _object_regions(objects, sample.size)


def overlay(regions: Regions, size: Size, dataset: Dataset) -> Image.Image:
    """A palette image: each region tinted and outlined. With one class, colour tells objects apart."""
    count = len(regions.labels)
    by_class = palette(dataset)
    colours = distinct_colours(count) if len(by_class) == 1 else [by_class[label] for label in regions.labels]
    places = resize_labels(regions.places, size)
    entries: list[tuple[int, ...]] = [(0, 0, 0, 0), *((*colour, FILL) for colour in colours)]
    if 2 * count < _PALETTE:  # Otherwise there is no room for the outlines' colours.
        around = np.pad(places, 1, mode="edge")
        sides = around[:-2, 1:-1], around[2:, 1:-1], around[1:-1, :-2], around[1:-1, 2:]
        edge = np.logical_or.reduce([side != places for side in sides]) & (places > 0)
        places = places + edge * np.uint8(count)
        entries += [(*(round(90 + 0.647 * part) for part in colour), 255) for colour in colours]
    image = Image.fromarray(places)
    image.putpalette([part for entry in entries for part in entry], "RGBA")
    return image


def sketch(regions: Regions) -> np.ndarray:
    """The class at each of a grid of points, by which two predictions are compared."""
    return np.array([0, *(label + 1 for label in regions.labels)], np.uint8).take(resize_labels(regions.places, SKETCH))
