"""What scoring gives: percentages, with None where one is undefined."""

from dataclasses import dataclass, field

import numpy as np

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
