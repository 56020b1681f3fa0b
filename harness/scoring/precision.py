"""COCO's precision-recall curves, for any number of copies of each test image."""

from dataclasses import dataclass

import numpy as np

IOUS, RECALLS = np.linspace(0.5, 0.95, 10), np.linspace(0, 1, 101)
AP50, AP75 = 0, 5
"""Places in IOUS."""
MATCH = np.dtype([("image", "<i4"), ("label", "<i4"), ("hit", "<u2"), ("ignored", "<u2"), ("tied", "?")])
"""One detection. `hit` and `ignored` have a bit for each IoU; `tied`: it has the image and score of the last."""
_AT_ONCE = 1 << 19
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
        areas = np.stack([self.curves(label, copies).mean(-1) for label in range(len(self.classes))], -1)
        return {"mAP": areas.mean(0), "AP50": areas[AP50], "AP75": areas[AP75]}

    def curves(self, label: int, copies: np.ndarray) -> np.ndarray:
        """(IoUs, resamples, recalls) precision of one class."""
        start, end = np.searchsorted(self.detections["label"], [label, label + 1])
        own = self.detections[start:end]
        own = own[copies.any(0)[own["image"]]]
        own, copy = _interleave_ties(own, copies.max(0))
        own, copy = (each[: np.flatnonzero(own["hit"]).max(initial=-1) + 1] for each in (own, copy))
        bits = 1 << np.arange(len(IOUS))
        hits, ignored = ([np.flatnonzero(own[name] & bit) for bit in bits] for name in ("hit", "ignored"))
        objects = copies @ self.objects[:, label].astype(np.float64)
        curves = np.zeros((len(IOUS), len(copies), len(RECALLS)))
        step, images, single = max(1, _AT_ONCE // (len(own) + len(RECALLS))), own["image"].astype(np.intp), copy >= 0
        for first in range(0, len(copies) if len(own) else 0, step):
            rows = slice(first, first + step)
            weights = copies[rows].astype(np.int32).take(images, 1)
            if single.any():
                weights[:, single] = weights[:, single] > copy[single]
            seen, needed = weights.cumsum(1, np.int32), _needed(objects[rows])
            for curve, at, skip in zip(curves, hits, ignored, strict=True):
                if len(at):
                    counted = seen.take(at, 1)
                    if len(skip):
                        skipped = np.pad(weights.take(skip, 1).cumsum(1, np.int32), ((0, 0), (1, 0)))
                        counted -= skipped.take(np.searchsorted(skip, at), 1)
                    curve[rows] = _interpolate(weights.take(at, 1).cumsum(1, np.int32), counted, needed)
        curves[:, objects == 0] = np.nan
        return curves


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
    times = np.where(mixed, most[own["image"]], 1).astype(np.int64)
    source = np.repeat(np.arange(len(own)), times)
    copy = np.where(mixed[source], np.arange(len(source)) - (times.cumsum() - times)[source], -1)
    order = np.lexsort((copy, block[source]))
    return own[source[order]], copy[order]


def _needed(objects: np.ndarray) -> np.ndarray:
    """(resamples, recalls): the fewest hits that reach each recall, with pycocotools' rounding."""
    count = np.maximum(objects, 1)[:, None]
    near = np.rint(RECALLS * count)
    return (near + (near / count < RECALLS)).astype(np.int64)


def _interpolate(hits: np.ndarray, counted: np.ndarray, needed: np.ndarray) -> np.ndarray:
    """The best precision at or past each recall. `hits` and `counted` are running totals, taken at each hit."""
    rows, length = hits.shape
    precision = np.zeros((rows, length + 1))  # The last column is for recalls that are never reached.
    np.divide(hits, np.maximum(counted, 1), out=precision[:, :-1])
    reached = np.stack([row.searchsorted(wanted) for row, wanted in zip(hits, needed.astype(np.int32), strict=True)])
    reached += np.arange(rows)[:, None] * (length + 1)
    best = np.maximum.reduceat(precision.ravel(), reached.ravel()).reshape(rows, -1)
    return np.maximum.accumulate(best[:, ::-1], 1)[:, ::-1]
