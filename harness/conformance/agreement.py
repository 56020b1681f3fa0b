"""Whether two sets of prediction files agree, and whether they hold enough for that to mean anything."""

import json
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
from hotcoco import mask as rle
from PIL import Image

from harness.conformance.scenes import LAST, WIDE

SPARE_PIXELS, SPARE_SCORE = 8, 1e-4
"""Rounding differs with the batch size."""


def _label_images(path: Path, backwards: bool = False) -> list[np.ndarray]:
    return [np.asarray(Image.open(file)) for file in sorted(path.glob("*.png"), reverse=backwards)]


def _detections(path: Path, backwards: bool = False) -> dict[int, list[dict[str, Any]]]:
    by_image = defaultdict(list)
    for each in json.loads(path.read_bytes()):
        by_image[LAST - each["image_id"] if backwards else each["image_id"]].append(each)
    return by_image


def is_telling(path: Path) -> bool:
    """Blank predictions would agree whatever went wrong."""
    if path.is_dir():
        images = _label_images(path)
        return bool(min((images[index] != images[index + 1]).mean() for index in range(WIDE - 1)) > 0.01)
    return sum(any(rle.area(each["segmentation"]) > 30 for each in found) for found in _detections(path).values()) >= 4


def _are_twins(one: dict[str, Any], other: dict[str, Any]) -> bool:
    if one["category_id"] != other["category_id"] or abs(one["score"] - other["score"]) >= SPARE_SCORE:
        return False
    pair: Any = [one["segmentation"], other["segmentation"]]
    return bool(rle.area(rle.merge(pair)) - rle.area(rle.merge(pair, intersect=True)) <= SPARE_PIXELS)


def difference(first: Path, second: Path, backwards: bool) -> str:
    """Empty where they agree. `backwards` says that the second is of the reversed copy of the data."""
    if first.is_dir():
        pairs = zip(_label_images(first), _label_images(second, backwards), strict=True)
        most = max(int((one != other).sum()) for one, other in pairs)
        return f"{most:,} pixels of an image differ" if most > SPARE_PIXELS else ""
    ours, theirs = _detections(first), _detections(second, backwards)
    for image in sorted({*ours, *theirs}):
        if len(ours[image]) != len(theirs[image]):
            return f"an image has {len(theirs[image])} detections in place of {len(ours[image])}"
        if not all(any(_are_twins(one, other) for other in ours[image]) for one in theirs[image]):
            return "the scores or masks of an image differ"
    return ""
