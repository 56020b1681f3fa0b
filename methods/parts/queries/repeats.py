"""A query can be among the best detections once for each class, and its mask features need computing only once."""

import torch
from torch import Tensor

from harness.nn.cost import counting


def without_repeats(queries: Tensor) -> tuple[Tensor, Tensor]:
    """The distinct ones of (N,) indices, and the (N,) place of each among them.

    All count as distinct on a GPU, which would have to wait for their number, and while the published cost is counted.
    """
    if queries.is_cpu and not counting():
        return queries.unique(return_inverse=True)
    return queries, torch.arange(len(queries), device=queries.device)
