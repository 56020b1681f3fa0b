"""Hungarian matching of queries to true objects, for all decoder layers and images at once.

Shapes: L layers, B images, Q queries, T true objects in the whole batch, M matches in each layer.
"""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor

from harness.nn import Objects


class Truth:
    """The objects of a batch, image after image."""

    def __init__(self, targets: list[Objects]) -> None:
        self.counts = [len(objects.labels) for objects in targets]
        self.labels = torch.cat([objects.labels for objects in targets])
        self.boxes = torch.cat([objects.boxes for objects in targets])
        self.images = torch.cat([torch.full_like(objects.labels, index) for index, objects in enumerate(targets)])

    def of_class(self, values: Tensor) -> Tensor:
        """From (L, B, Q, classes), the (L, T, Q) value of each object's class for the queries of its image."""
        return values.transpose(2, 3)[:, self.images, self.labels]


@dataclass(frozen=True)
class Matches:
    """Pairs of a query and an object, ordered by image and then by query."""

    counts: list[int]
    """Matches in each image, the same in every layer."""
    images: Tensor
    """(M,)"""
    queries: Tensor
    """(L, M)"""
    objects: Tensor
    """(L, M) positions in the `Truth`."""

    def __len__(self) -> int:
        return sum(self.counts)

    @property
    def index(self) -> tuple[Tensor, Tensor, Tensor]:
        """Picks the (L, M, ...) matched entries of an (L, B, Q, ...) tensor."""
        return torch.arange(len(self.queries), device=self.queries.device)[:, None], self.images, self.queries

    def classes(self, truth: Truth, logits: Tensor, no_object: int) -> Tensor:
        """The (L, B, Q) class that each query should give."""
        classes = truth.labels.new_full(logits.shape[:3], no_object)
        classes[self.index] = truth.labels[self.objects]
        return classes


def match(cost: Tensor, truth: Truth) -> Matches:
    """The cheapest one-to-one pairs under an (L, T, Q) cost. This is the one wait for the device in a training step."""
    layers, _, queries = cost.shape
    # A diverged network should show as a loss that is not finite, not as an error of the solver.
    on_host = cost.detach().nan_to_num(0.0, 0.0, 0.0).cpu().numpy()
    blocks, first = [], 0
    for image, count in enumerate(truth.counts):
        block = np.full((3, layers, min(count, queries)), image, dtype=np.int64)
        for layer in range(layers):
            chosen, objects = linear_sum_assignment(on_host[layer, first : first + count].T)
            block[1:, layer] = chosen, first + objects
        blocks.append(block)
        first += count
    pairs = torch.from_numpy(np.concatenate(blocks, axis=2)).to(cost.device, non_blocking=True)
    return Matches([block.shape[2] for block in blocks], pairs[0, 0], pairs[1], pairs[2])
