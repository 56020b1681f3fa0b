"""From timed passes to a profile's figures of speed."""

from collections.abc import Sequence
from typing import Any

import numpy as np

FEWEST_PASSES = 3
"""That have quartiles."""


def speed(times: Sequence[float]) -> dict[str, Any]:
    slow, median, fast = (1 / np.percentile(times, (75, 50, 25))).tolist() if times else (None, None, None)
    return {"fps": median, "fps_quartiles": [slow, fast] if len(times) >= FEWEST_PASSES else None, "passes": len(times)}
