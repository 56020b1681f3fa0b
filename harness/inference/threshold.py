"""Choosing the score from which a detection is counted."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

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
    source: Literal["validation", "training"] = "validation"


def choose_threshold(split: Split, predictions: Iterable[Any]) -> Threshold | None:
    """Midway between two scores, such that as many detections reach it as there are objects.

    False and missed ones then cancel over a survey. The least error an image would favour counting too few.
    Images with a crowd have no true count, and empty masks are never counted. None without objects or detections.
    """
    countable = {str(each.id): each for each in split.samples if not any(one.crowd for one in each.objects)}
    truth = Counter((id, split.category_ids[one.label]) for id, each in countable.items() for one in each.objects)
    found = [
        (each["score"], (str(each["image_id"]), each["category_id"]))
        for each in predictions
        if str(each["image_id"]) in countable and rle.area(each["segmentation"])
    ]
    if not (found and truth):
        return None
    found.sort(reverse=True)
    scores, objects = [*(score for score, _ in found), min(0.0, found[-1][0] - 1e-6)], truth.total()
    kept = min((n for n in range(1, len(scores)) if scores[n] < scores[n - 1]), key=lambda n: abs(n - objects))
    truth.subtract(place for _, place in found[:kept])
    error = sum(map(abs, truth.values())) / len(countable)
    return Threshold((scores[kept - 1] + scores[kept]) / 2, len(countable), error)


def check_threshold(value: float | None, task: Task) -> None:
    """Of one that a user gives."""
    if value is not None and task == "semantic":
        raise InputError("a threshold is for counting instances, and this run is semantic. Leave it out.")
    if value is not None and not 0 <= value <= 1:
        raise InputError(f"threshold cannot be {value}: give a score from 0 to 1.")
