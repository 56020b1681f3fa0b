"""Micro-batches in the order of the config's sampler. Each depends on the seed and its number alone."""

import itertools
import random
import signal
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch.utils.data import DataLoader

from .link import RefusalError


def reseed(*keys: int) -> None:
    seed = int(np.random.SeedSequence(keys).generate_state(1)[0])
    random.seed(seed)
    np.random.seed(seed)
    torch.manual_seed(seed)


class Batches:
    def __init__(self, loader: DataLoader, seed: int, first: int, workers: int) -> None:
        self.loader, self.seed, self.workers = loader, seed, workers
        self.order = itertools.islice(enumerate(self._indices()), first, None)

    def _indices(self) -> Iterator[list[int]]:
        batches = self.loader.batch_sampler
        for epoch in itertools.count():
            if hasattr(sampler := getattr(batches, "sampler", batches), "set_epoch"):
                sampler.set_epoch(epoch)
            indices = None
            for indices in batches:
                yield indices
            if indices is None:
                raise RefusalError("the training images do not fill one batch. Set a smaller batch.")

    def __getitem__(self, item: tuple[int, list[int]]) -> Any:
        reseed(self.seed, 0, item[0])
        return self.loader.collate_fn([self.loader.dataset[index] for index in item[1]])

    def take(self, count: int) -> Iterator[Any]:
        """Loader processes start anew, and so see what a hook has changed in the dataset."""
        loader = DataLoader(
            self,
            None,
            sampler=itertools.islice(self.order, count),
            num_workers=min(self.workers, count // 16),
            collate_fn=lambda batch: batch,
            worker_init_fn=lambda _: signal.signal(signal.SIGTERM, signal.SIG_IGN),
        )
        return iter(loader)
