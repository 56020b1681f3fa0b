"""Scores with their intervals, as plain data."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from harness.data.model import Dataset
from harness.scoring.evidence import Evidence
from harness.scoring.score import score, score_with_evidence
from harness.scoring.scores import Scores
from harness.stats.bootstrap import estimate


def with_intervals(scores: Scores, evidence: Evidence) -> dict[str, Any]:
    estimates = estimate(evidence)
    return {
        **asdict(scores),
        "intervals": {name: each.interval.ends for name, each in estimates.items()},
        "interval_covers": "test images",
        "estimates": {name: each.plain() for name, each in estimates.items()},
    }


def summarise(dataset: Dataset, predictions: Path, split: str = "test") -> dict[str, Any]:
    return with_intervals(*score_with_evidence(dataset, split, predictions))


def public_summary(dataset: Dataset, predictions: Path, intervals: bool = True) -> dict[str, Any]:
    """What `harness score --json` prints."""
    if not intervals:
        return asdict(score(dataset, "test", predictions))
    return {key: value for key, value in summarise(dataset, predictions).items() if key != "estimates"}
