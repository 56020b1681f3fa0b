"""COCO's precision-recall curves, for any number of copies of each test image."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

IOUS, RECALLS = np.linspace(0.5, 0.95, 10), np.linspace(0, 1, 101)
AP50, AP75 = 0, 5
"""Places in IOUS."""
MATCH = np.dtype([("image", "<i4"), ("label", "<i4"), ("hit", "<u2"), ("ignored", "<u2"), ("tied", "?")])
"""One detection. `hit` and `ignored` have a bit for each IoU; `tied`: image and score are the previous one's."""
_AT_ONCE = 1 << 18
"""Resamples times detections: about what a processor's cache holds."""


@dataclass(frozen=True)
class Matches:
    """The evidence of an instance result."""

    classes: tuple[str, ...]
    protocol: str
    truth: str
    """A digest of the labels."""
    objects: np.ndarray
    """(images, classes) counts."""
    detections: np.ndarray
    """Of MATCH, in COCO's order."""

    @property
    def images(self) -> int:
        return len(self.objects)

    def amounts(self) -> dict[str, np.ndarray]:
        """For each score, (images, classes): how much of the truth each image holds."""
        return dict.fromkeys(("mAP", "AP50", "AP75"), self.objects)

    def by_class(self, copies: np.ndarray) -> dict[str, np.ndarray]:
        """For each score, (resamples, classes) shares from (resamples, images) counts. NaN where undefined."""
        areas = np.zeros((len(IOUS), len(copies), len(self.classes)))
        for label in range(len(self.classes)):
            for iou, rows, reached, precision in self._steps(label, copies):
                widths = np.diff(reached, prepend=0)
                areas[iou, rows, label] = np.einsum("ij,ij->i", widths, precision) / len(RECALLS)
        areas[:, copies @ self.objects.astype(np.float64) == 0] = np.nan
        return {"mAP": areas.mean(0), "AP50": areas[AP50], "AP75": areas[AP75]}

    def curves(self, label: int) -> np.ndarray:
        """(IoUs, recalls) precision of one class, on the test set as it is."""
        curves = np.zeros((len(IOUS), len(RECALLS)))
        for iou, _, [reached], [precision] in self._steps(label, np.ones((1, self.images), np.uint8)):
            curves[iou] = np.append(precision, 0)[np.searchsorted(reached, np.arange(len(RECALLS)), "right")]
        return curves

    def _steps(self, label: int, copies: np.ndarray) -> Iterator[tuple[int, slice, np.ndarray, np.ndarray]]:
        """For an IoU and some resamples, at each hit: the number of RECALLS reached, and the best precision ahead."""
        start, end = np.searchsorted(self.detections["label"], [label, label + 1])
        own, most = self.detections[start:end], copies.max(0)
        drawn = most[own["image"]] > 0
        own, copy = _interleave_ties(own[drawn], most)
        own, copy = (each[: np.flatnonzero(own["hit"]).max(initial=-1) + 1] for each in (own, copy))
        bits = 1 << np.arange(len(IOUS))
        hits, ignored = ([np.flatnonzero(own[name] & bit) for bit in bits] for name in ("hit", "ignored"))
        objects = np.maximum(copies @ self.objects[:, [label]].astype(np.float64), 1)
        step, images, single = 1 + _AT_ONCE // (1 + len(own)), own["image"].astype(np.intp), np.flatnonzero(copy >= 0)
        for first in range(0, len(copies), step):
            rows = slice(first, first + step)
            weights = copies[rows].astype(np.int32).take(images, 1)
            weights[:, single] = weights[:, single] > copy[single]
            seen = weights.cumsum(1, np.int32)
            for iou, (at, skip) in enumerate(zip(hits, ignored, strict=True)):
                found, counted = weights.take(at, 1).cumsum(1, np.int32), seen.take(at, 1)
                if len(skip):
                    skipped = np.zeros((len(weights), len(skip) + 1), np.int32)
                    weights.take(skip, 1).cumsum(1, out=skipped[:, 1:])
                    counted -= skipped.take(np.searchsorted(skip, at), 1)
                precision = np.maximum.accumulate((found / np.maximum(counted, 1))[:, ::-1], 1)[:, ::-1]
                yield iou, rows, _reached(found / objects[rows]), precision


def _interleave_ties(own: np.ndarray, most: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Copies of a detection follow one another, so a weight stands for them, and its copy number is -1.

    But two copies of an image whose detections A and B have one score rank as ABAB. Where that matters, each
    possible copy gets a place of its own.
    """
    copy = np.full(len(own), -1)
    if most.max() < 2 or not own["tied"].any():
        return own, copy
    starts = ~own["tied"]
    block = starts.cumsum() - 1
    unlike = (own["hit"] != own["hit"][starts][block]) | (own["ignored"] != own["ignored"][starts][block])
    mixed = (np.bincount(block, unlike) > 0)[block]
    possible = most[own["image"]]
    times = np.where(mixed, possible, 1).astype(np.int64)
    source = np.repeat(np.arange(len(own)), times)
    copy = np.where(mixed[source], np.arange(len(source)) - (times.cumsum() - times)[source], -1)
    order = np.lexsort((copy, block[source]))
    return own[source[order]], copy[order]


def _reached(recall: np.ndarray) -> np.ndarray:
    """How many of RECALLS are at or below each, rounded as pycocotools' are."""
    near = np.rint(recall * (len(RECALLS) - 1))
    return near + (near * RECALLS[1] <= recall)
