"""Scoring a dataset's split."""

from pathlib import Path
from typing import TYPE_CHECKING

from harness.data.model import Dataset
from harness.scoring.instance import instance_scores, match
from harness.scoring.overlaps import find_overlaps, objects_digest
from harness.scoring.scores import Scores
from harness.scoring.semantic import count_pixels, masks_digest, semantic_scores

if TYPE_CHECKING:
    from harness.scoring.evidence import Evidence


def score(dataset: Dataset, split: str, predictions: Path) -> Scores:
    """`predictions` is a folder of label images, or a COCO results file."""
    return score_with_evidence(dataset, split, predictions)[0]


def score_with_evidence(dataset: Dataset, split: str, predictions: Path) -> "tuple[Scores, Evidence]":
    if dataset.task == "semantic":
        pixels = count_pixels(dataset, dataset.splits[split], predictions)
        return semantic_scores(pixels), pixels
    overlaps = find_overlaps(dataset, dataset.splits[split], predictions)
    matches = match(overlaps)
    return instance_scores(overlaps, matches), matches


def truth_digest(dataset: Dataset, split: str = "test") -> str:
    """Of a split's labels, as its evidence and estimates carry it. Stored entries rely on it staying the same."""
    return (masks_digest if dataset.task == "semantic" else objects_digest)(dataset, dataset.splits[split])
