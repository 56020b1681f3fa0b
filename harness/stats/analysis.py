"""All that a report says of one result, from one reading of its predictions."""

from pathlib import Path
from typing import Any

from harness.data.model import Dataset
from harness.scoring.evidence import Evidence
from harness.scoring.instance import instance_scores, match
from harness.scoring.overlaps import find_overlaps
from harness.scoring.scores import HEADLINE
from harness.scoring.semantic import count_pixels, semantic_scores
from harness.stats.conditions import by_condition
from harness.stats.object_errors import TOUCHES, image_aps, object_breakdowns
from harness.stats.pixel_errors import PixelErrors, image_ious
from harness.stats.summary import with_intervals


def analyse(dataset: Dataset, predictions: Path) -> tuple[dict[str, Any], Evidence]:
    """Of the test split, whose images must be at hand."""
    split = dataset.splits["test"]
    evidence: Evidence
    if dataset.task == "semantic":
        errors = PixelErrors(len(dataset.classes))
        evidence = count_pixels(dataset, split, predictions, errors)
        scores, breakdowns = semantic_scores(evidence), errors.breakdowns(evidence)
        per_image = {"metric": "mIoU", "scores": image_ious(evidence)}
    else:
        overlaps = find_overlaps(dataset, split, predictions, TOUCHES, across=True)
        evidence = match(overlaps)
        scores = instance_scores(overlaps, evidence)
        breakdowns = object_breakdowns(overlaps, evidence, scores)
        per_image = {"metric": "AP", "scores": image_aps(overlaps, evidence)}
    result = {
        **with_intervals(scores, evidence),
        **breakdowns,
        "conditions": by_condition(split, evidence, HEADLINE[dataset.task]),
        "per_image": {**per_image, "names": [sample.name for sample in split.samples]},
    }
    return result, evidence
