"""Where a semantic result loses its points: by pair of classes, kind of error and size of region."""

import math
from threading import Lock
from typing import Any

import cv2
import numpy as np

from harness.data.model import IGNORE
from harness.scoring.scores import mean_percent
from harness.scoring.semantic import Pixels, confusion, iou, margins
from harness.stats.sizes import by_area, size_groups

BOUNDARY_SHARE = 0.01
"""Of the image's diagonal."""
LEAST_REGION = 16
"""Smaller ones are specks that a mask's compression left, not objects."""
KINDS = {
    "boundary": "An outline is off by at most 1% of the image's diagonal.",
    "wrong class": "An object is taken for another class of object.",
    "missed": "An object is taken for background.",
    "false object": "Background is taken for an object.",
}


def _near_boundary(truth: np.ndarray, predicted: np.ndarray, labels: list[int]) -> np.ndarray:
    """Pixels whose true class is predicted close by, and whose predicted class is true close by."""
    side = 2 * max(1, round(BOUNDARY_SHARE * math.hypot(*truth.shape))) + 1
    window, sides = np.ones((side, side), np.uint8), np.zeros(truth.shape, np.uint8)
    for label in labels:
        true, found = (truth == label).view(np.uint8), (predicted == label).view(np.uint8)
        sides += (true & cv2.dilate(found, window)) + (found & cv2.dilate(true, window))
    return sides == 2


def _regions(true: np.ndarray, found: np.ndarray) -> np.ndarray:
    """(regions, 2): the area of each connected true region, and its IoU with the predicted regions that touch it.

    What those cover of other true regions is not held against it.
    """
    left, top, width, height = cv2.boundingRect((true | found).view(np.uint8))
    true, found = (each[top : top + height, left : left + width] for each in (true, found))
    (count, ours), (others, theirs) = (cv2.connectedComponents(each.view(np.uint8)) for each in (true, found))
    codes = (ours.astype(np.int64) * others + theirs).ravel()
    starts = np.flatnonzero(np.concatenate([[True], codes[1:] != codes[:-1]]))
    pairs, inverse = np.unique(codes[starts], return_inverse=True)
    pixels, (region, other) = np.bincount(inverse, np.diff(starts, append=codes.size)), np.divmod(pairs, others)
    spilt = np.bincount(other, pixels * ((region == 0) & (other > 0)), others)
    area, right, wrong = (np.bincount(region, each, count)[1:] for each in (pixels, pixels * (other > 0), spilt[other]))
    return np.stack([area, right / (area + wrong)], 1)[area >= LEAST_REGION]


class PixelErrors:
    """Is shown each image's labels. Class 0 is the background."""

    def __init__(self, classes: int) -> None:
        self._matrices = np.zeros((2, classes, classes), np.int64)
        self._regions, self._lock = [np.zeros((0, 2))], Lock()

    def __call__(self, truth: np.ndarray, predicted: np.ndarray) -> None:
        count = self._matrices.shape[1]
        matrix, labelled = confusion(truth, predicted)[:count, :count], truth != IGNORE
        near = _near_boundary(truth, predicted, np.flatnonzero(matrix.any(1) & matrix.any(0)).tolist())
        boundary = confusion(np.where(near, truth, np.uint8(IGNORE)), predicted)[:count, :count]
        objects = (np.flatnonzero(matrix[1:].any(1)) + 1).tolist()
        regions = [_regions(truth == label, (predicted == label) & labelled) for label in objects]
        with self._lock:
            self._matrices += np.array([matrix, boundary], np.int64)
            self._regions += regions

    def breakdowns(self, pixels: Pixels) -> dict[str, Any]:
        matrix, boundary = self._matrices
        wrong = ~np.eye(len(matrix), dtype=bool)
        true, predicted = np.indices(matrix.shape) > 0
        rest = (matrix - boundary) * wrong
        parts = boundary * wrong, rest * (true & predicted), rest * ~predicted, rest * ~true

        def mended(part: np.ndarray) -> float:
            return mean_percent(iou(*margins(matrix - part + np.diag(part.sum(1))))) or 0.0

        kinds = [
            {"kind": kind, "about": about, "count": int(part.sum()), "gain": mended(part) - mended(0 * part)}
            for (kind, about), part in zip(KINDS.items(), parts, strict=True)
        ]
        regions = np.concatenate(self._regions)
        by_size = [np.sort(regions[inside, 1]) for inside in by_area(regions[:, 0])]  # Threads finish in any order.
        return {
            "confusion": {"classes": list(pixels.classes), "pixels": matrix.tolist()},
            "errors": {"metric": "mIoU", "unit": "pixels", "kinds": kinds},
            "sizes": size_groups("region IoU", [len(each) for each in by_size], [*map(mean_percent, by_size)]),
        }


def image_ious(pixels: Pixels) -> list[float | None]:
    """Over the classes that are true or predicted in each image."""
    return [mean_percent(each) for each in iou(*pixels.counts[0])]
