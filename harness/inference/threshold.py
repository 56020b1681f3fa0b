"""Choosing the score from which a detection is counted."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from hotcoco import mask as rle

from harness.data.model import Split
from harness.errors import InputError
from harness.method import Task


@dataclass(frozen=True)
class Threshold:
    value: float
    images: int
    """Those that it was chosen on."""
    error: float
    """The objects by which the counts of one of those images are off, added over classes, on average."""


def choose_threshold(split: Split, predictions: Iterable[Any]) -> Threshold | None:
    """The one with the least error in the count of each class in each image, midway between two scores.

    Images with a crowd have no true count, and empty masks are never counted. None without objects or detections.
    """
    countable = {str(each.id): each for each in split.samples if not any(one.crowd for one in each.objects)}
    missing = Counter((id, split.category_ids[one.label]) for id, each in countable.items() for one in each.objects)
    found = [
        (each["score"], (str(each["image_id"]), each["category_id"]))
        for each in predictions
        if str(each["image_id"]) in countable and rle.area(each["segmentation"])
    ]
    if not (found and missing):
        return None
    found.sort(reverse=True)
    error, choices = missing.total(), []
    for (score, place), (lower, _) in pairwise([*found, (min(0.0, found[-1][0] - 1e-6), found[-1][1])]):
        error += -1 if missing[place] > 0 else 1
        missing[place] -= 1
        if lower < score:
            choices.append((error, lower - score, (score + lower) / 2))
    least, _, value = min(choices)  # Among equals, the widest gap.
    return Threshold(value, len(countable), least / len(countable))


def check_threshold(value: float | None, task: Task) -> None:
    """Of one that a user gives."""
    if value is not None and task == "semantic":
        raise InputError("a threshold is for counting instances, and this run is semantic. Leave it out.")
    if value is not None and not 0 <= value <= 1:
        raise InputError(f"threshold cannot be {value}: give a score from 0 to 1.")
