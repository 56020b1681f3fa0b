"""Student's quantile. Importing scipy for it would take longer than scoring does."""

from functools import lru_cache

import numpy as np

NORMAL = 1.959963984540054
"""Its limit for many degrees of freedom."""


@lru_cache(maxsize=256)
def student(freedom: float) -> float:
    """The half-width of the central 95%. With t = sqrt(freedom) tan(x), the density of x is cos(x)^(freedom - 1)."""
    edges = np.linspace(0, min(np.pi / 2, 8 / freedom**0.5), 16001)
    mass = np.concatenate([[0], np.cumsum(np.cos((edges[1:] + edges[:-1]) / 2) ** (freedom - 1))])
    return float(freedom**0.5 * np.tan(np.interp(0.95 * mass[-1], mass, edges)))
