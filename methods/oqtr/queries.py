"""OQTR's orientative queries: Gaussian spots that point each query at one part of the image."""

from itertools import product

import torch
from torch import Tensor

SIDE = 16
# Standard deviation, then the centre's row and column as fractions of the side.
COARSE_SPOTS = [
    (4.0, 1 / 2, 1 / 2),
    *[(3.2, row, column) for column, row in product((1 / 3, 2 / 3), repeat=2)],
    *[(2.4, row, column) for column, row in product((1 / 4, 3 / 4), repeat=2)],
    (2.4, 1 / 2, 1 / 2),
]
FINE_SPOTS = [(1.6, row, column) for row, column in product((1 / 6, 1 / 2, 5 / 6), repeat=2)]


def _gaussians(spots: list[tuple[float, float, float]]) -> Tensor:
    sigma, row, column = torch.tensor(spots).T[:, :, None, None]
    grid = torch.arange(SIDE)
    squared_distance = (grid[:, None] - row * SIDE).square() + (grid - column * SIDE).square()
    return torch.exp(-squared_distance / (2 * sigma.square())).flatten(1)


def orientative_queries(count: int) -> Tensor:
    """The (count, 256) vectors that the decoder starts from. There is a set of 10 and a set of 20."""
    if count == len(COARSE_SPOTS):
        return _gaussians(COARSE_SPOTS)
    return torch.cat((torch.zeros(1, SIDE * SIDE), _gaussians(COARSE_SPOTS + FINE_SPOTS)))
