"""COCO's three sizes of object, for both tasks."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from harness.scoring.instance import SIZES

_NAMES = {"small": "under 32x32 pixels", "medium": "32x32 to 96x96 pixels", "large": "over 96x96 pixels"}


def by_area(areas: np.ndarray) -> list[np.ndarray]:
    """Which are of each size. As in COCO, an area on a border is of both."""
    return [(areas >= least) & (areas <= most) for least, most in SIZES.values()]


def size_groups(metric: str, counts: Sequence[int], scores: Sequence[float | None]) -> dict[str, Any]:
    groups = zip(_NAMES.items(), counts, scores, strict=True)
    return {
        "metric": metric,
        "groups": [{"label": name, "about": about, "objects": n, "score": score} for (name, about), n, score in groups],
    }
