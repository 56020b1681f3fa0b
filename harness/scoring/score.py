"""Scoring a dataset's split."""

from pathlib import Path
from typing import TYPE_CHECKING

from harness.data.model import Dataset
from harness.scoring.instance import instance_scores, match
from harness.scoring.overlaps import find_overlaps
from harness.scoring.scores import Scores
from harness.scoring.semantic import count_pixels, semantic_scores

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
