"""What scoring gives: percentages, with None where one is undefined."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from harness.scoring.evidence import Evidence

HEADLINE = {"semantic": "mIoU", "instance": "mAP"}


@dataclass(frozen=True)
class Scores:
    metrics: dict[str, float | None]
    per_class: dict[str, float | None]
    protocol: str
    protocols: dict[str, float | None] = field(default_factory=dict)
    """The headline metric under each other protocol that the dataset has."""


def mean_percent(shares: np.ndarray | float) -> float | None:
    """Of the values that are not NaN."""
    values = np.asarray(shares, np.float64)
    defined = values[~np.isnan(values)]
    return 100 * float(defined.mean()) if defined.size else None


def ratio(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """NaN where the whole is nothing."""
    return np.divide(part, whole, out=np.full(np.shape(part), np.nan), where=whole > 0)


def as_given(evidence: Evidence) -> dict[str, np.ndarray]:
    """Each score's shares by class, on the test set as it is."""
    return {name: each[0] for name, each in evidence.by_class(np.ones((1, evidence.images), np.uint8)).items()}
