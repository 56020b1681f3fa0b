"""Scores by the state of the water, as the test images show it."""

import os
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import cv2
import numpy as np
from PIL import Image

from harness.data.images import opened, read_image
from harness.data.model import Sample, Split
from harness.scoring.evidence import Evidence
from harness.stats.bootstrap import estimate

CONDITIONS = {
    "colour cast": "How far the image's mean colour is from grey, in CIELAB's a and b.",
    "contrast": "The standard deviation of CIELAB's lightness, which runs from 0 to 100.",
    "brightness": "The mean of CIELAB's lightness, which runs from 0 to 100.",
}
LEVELS = ("low", "middle", "high")
_SIDE = 64
_measured: dict[str, tuple[float, float, float]] = {}
"""By fingerprint, since every row of a table asks for the same images."""


def measure(sample: Sample) -> tuple[float, float, float]:
    """In the order of CONDITIONS, from a small copy, so that neither size nor sensor noise counts."""
    if sample.fingerprint not in _measured:
        with opened(sample.image) as image:
            reduced = image.draft("RGB", (_SIDE, _SIDE))  # A JPEG decodes much faster at a fraction of its size.
            picture = image.convert("RGB") if reduced else Image.fromarray(read_image(sample.image))
        small = np.asarray(picture.resize((_SIDE, _SIDE), Image.Resampling.BOX), np.float32) / 255
        lightness, a, b = cv2.cvtColor(small, cv2.COLOR_RGB2Lab).reshape(-1, 3).T.astype(np.float64)
        _measured[sample.fingerprint] = np.hypot(a.mean(), b.mean()), lightness.std(), lightness.mean()
    return _measured[sample.fingerprint]


def by_condition(split: Split, evidence: Evidence, metric: str) -> dict[str, Any]:
    """Each condition cuts the test set into thirds. Images of equal value stay together."""
    with ThreadPoolExecutor(min(8, os.cpu_count() or 1)) as pool:
        measures = np.array(list(pool.map(measure, split.samples)))
    amounts, conditions = evidence.amounts()[metric], {}
    for (name, about), values in zip(CONDITIONS.items(), measures.T, strict=True):
        levels, groups = np.searchsorted(np.quantile(values, [1 / 3, 2 / 3]), values), []
        for level in np.unique(levels):
            among = np.flatnonzero(levels == level)
            found = estimate(evidence, among).get(metric)
            groups.append(
                {
                    "label": LEVELS[level],
                    "range": [float(values[among].min()), float(values[among].max())],
                    "images": len(among),
                    "classes": int(amounts[among].any(0).sum()),
                    "score": found and found.value,
                    "interval": found and found.interval.ends,
                }
            )
        conditions[name] = {"about": about, "groups": groups}
    return conditions
