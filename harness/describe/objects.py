"""The objects of one image, whichever kind of label it has."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np
from hotcoco import mask as rle

from harness.data.coco import object_rles
from harness.data.masks import read_truth, size_fault
from harness.data.model import IGNORE, Dataset, Sample
from harness.describe.contrast import REACH
from harness.errors import InputError

SMALLEST_REGION = 16
"""Pixels. Smaller regions of a label image are mostly impure colours along an edge."""
Window = tuple[slice, slice]


@dataclass(frozen=True)
class Object:
    label: int
    window: Window
    """Its box in the image, with REACH pixels around it."""
    inside: np.ndarray
    """Boolean, of the window's shape."""


def _window(left: float, top: float, width: float, height: float) -> Window:
    return (
        slice(max(0, int(top) - REACH), int(top + height) + REACH),
        slice(max(0, int(left) - REACH), int(left + width) + REACH),
    )


class Regions:
    """Of a label image. An object is an 8-connected region of one class; class 0 is the background."""

    def __init__(self, sample: Sample, dataset: Dataset) -> None:
        self.labels = read_truth(sample, dataset)
        self.labelled, self.background = self.labels != IGNORE, self.labels == 0
        self.pixels = np.bincount(self.labels.ravel(), minlength=len(dataset.classes))[: len(dataset.classes)]
        """By class."""
        self.left_out = 0
        """Regions too small to count, once all have been gone through."""

    def __iter__(self) -> Iterator[Object]:
        for label in (np.flatnonzero(self.pixels[1:]) + 1).tolist():
            mask = (self.labels == label).view(np.uint8)
            rows, columns = _window(*cv2.boundingRect(mask))  # Numbering is the slowest step, and goes by area.
            _, numbered, boxes, _ = cv2.connectedComponentsWithStats(mask[rows, columns], connectivity=8)
            kept = np.flatnonzero(boxes[1:, cv2.CC_STAT_AREA] >= SMALLEST_REGION) + 1
            self.left_out += len(boxes) - 1 - len(kept)
            for number in kept.tolist():
                left, top, width, height, _ = boxes[number]
                window = _window(columns.start + left, rows.start + top, width, height)
                yield Object(label, window, numbered[_window(left, top, width, height)] == number)


class Instances:
    """Of an annotated image, decoded one at a time, largest first. A crowd is neither an object nor background."""

    def __init__(self, sample: Sample, dataset: Dataset) -> None:
        assert sample.size
        if fault := size_fault(sample, dataset, sample.size):
            raise InputError(fault)
        masks = list(zip(sample.objects, object_rles(sample), strict=True))
        self._kept = [(each.label, mask) for each, mask in masks if not each.crowd and rle.area(mask)]
        self._kept.sort(key=lambda each: -int(rle.area(each[1])))
        self.left_out = len(masks) - len(self._kept)
        """Crowds, and masks without a pixel."""
        self.labelled = np.ones((sample.size.height, sample.size.width), bool)
        everything = [mask for _, mask in masks]
        self.background = np.ascontiguousarray(rle.decode(rle.merge(everything))) == 0 if masks else self.labelled
        self.pixels = np.zeros(len(dataset.classes), np.int64)
        for label in {each.label for each in sample.objects}:
            self.pixels[label] = rle.area(rle.merge([mask for each, mask in masks if each.label == label]))

    def __iter__(self) -> Iterator[Object]:
        for label, mask in self._kept:
            window = _window(*rle.toBbox(mask))
            yield Object(label, window, np.ascontiguousarray(rle.decode(mask)[window]).view(bool))


def read_objects(sample: Sample, dataset: Dataset) -> Regions | Instances:
    return (Regions if dataset.task == "semantic" else Instances)(sample, dataset)
