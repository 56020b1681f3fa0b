"""Micro-batches in the order of training, read ahead by other processes where a GPU would wait for them."""

import random
import signal
import sys
from collections.abc import Generator, Sequence
from typing import Any

import numpy as np
import torch
from torch.utils.data import DataLoader

from harness.compute.batches import Batches
from harness.hardware import loader_processes


def loader_count(device: torch.device, micro_batches: int) -> int:
    """On a CPU, the network needs every core itself."""
    return min(loader_processes(), micro_batches // 16) if device.type == "cuda" else 0


def _outlast_signals(_: int) -> None:
    """A terminal and Slurm signal every process, but training needs its loaders until it has saved."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)


def feed(batches: Batches, indices: Sequence[int], device: torch.device) -> Generator[Any]:
    """Close it to end the loaders."""
    if batches.recipe.balance:
        _ = batches.chances  # Here, or each loader would read every mask.
    source: Any = batches
    loaders = loader_count(device, len(indices))
    yield from DataLoader(
        source,
        None,
        sampler=indices,
        num_workers=loaders,
        # Python's default would import torch in each loader, and run the user's script again.
        multiprocessing_context="fork" if loaders and sys.platform == "linux" else None,
        pin_memory=device.type == "cuda",
        worker_init_fn=_outlast_signals,
        generator=torch.Generator(),
    )


def seed_micro_batch(seed: int, index: int, device: torch.device) -> None:
    """Dropout and sampling then depend on neither the process that takes it, nor where training resumed."""
    own = int(np.random.SeedSequence([seed, 3, index]).generate_state(1)[0])
    torch.default_generator.manual_seed(own)
    if device.type == "cuda":
        torch.cuda.manual_seed(own)
    random.seed(own)
    np.random.seed(own)
