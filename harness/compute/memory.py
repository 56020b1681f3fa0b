"""Running out of memory early, and finding the micro-batch that fits."""

import gc
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import psutil
import torch

from harness.compute.backend import autocast
from harness.compute.batches import Batches
from harness.errors import HarnessError, InputError, is_out_of_memory


def free_memory() -> int:
    """Bytes that this process can still take: what the machine has, within what a container or Slurm allows."""
    free = psutil.virtual_memory().available + psutil.swap_memory().free
    group = Path(Path("/proc/self/cgroup").read_text().splitlines()[-1].partition("::/")[2])
    limits = (Path("/sys/fs/cgroup", each, "memory.max") for each in (group, *group.parents))
    allowed = [int(text) for path in limits if path.exists() and (text := path.read_text().strip()).isdigit()]
    return min([free, *(each - psutil.Process().memory_info().rss for each in allowed)])


@contextmanager
def within_memory(device: torch.device) -> Iterator[None]:
    """Linux grants a CPU more memory than it has, and then kills the process. In here the allocation fails instead."""
    if device.type != "cpu" or sys.platform != "linux":
        yield
        return
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_DATA)
    limit = psutil.Process().memory_info().data + free_memory()
    resource.setrlimit(resource.RLIMIT_DATA, (limit if soft < 0 else min(limit, soft), hard))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_DATA, (soft, hard))


def runs_out(work: Callable[[], None], device: torch.device) -> bool:
    """Does the work, and tells whether memory ran out. What it held then is free again on return."""
    try:
        work()
        return False
    except Exception as error:
        if not is_out_of_memory(error):
            raise
    gc.collect()
    if device.type == "cuda":
        torch.cuda.empty_cache()
    return True


def fits(network: Any, batches: Batches, images: int, device: torch.device, precision: str, spare: int) -> bool:
    """Rehearses a heavy micro-batch, with the most crowded image at the largest scale. The network stays as it was.

    `spare` bytes are held meanwhile, for the optimiser's state.
    """
    largest = batches.recipe.scale[1]
    recipe = batches.recipe.but(micro_batch=images, scale=(largest, largest), balance=0)
    crowded = max(batches.samples, key=lambda sample: len(sample.objects))
    heavy = replace(batches, samples=[crowded, *batches.samples[: images - 1]], recipe=recipe)
    buffers = [each.clone() for each in network.buffers()]

    def rehearse() -> None:
        if isinstance(batch := heavy[0], InputError):
            raise batch
        with within_memory(device):
            _held = torch.empty(spare, dtype=torch.uint8, device=device)
            with autocast(device, precision):
                terms = network.loss(*heavy.arguments(batch, device))
            torch.stack([term.float() for term in terms.values()]).sum().backward()

    network.zero_grad()
    try:
        return not runs_out(rehearse, device)
    finally:
        network.zero_grad()
        with torch.no_grad():
            for own, before in zip(network.buffers(), buffers, strict=True):
                own.copy_(before)


def out_of_memory(network: Any, batches: Batches, device: torch.device, precision: str, spare: int) -> HarnessError:
    """The error, with the largest smaller micro-batch that was seen to fit."""
    recipe = batches.recipe
    cause = f"{'the GPU' if device.type == 'cuda' else 'the machine'} ran out of memory"
    cause += f" with a micro-batch of {recipe.images_per_pass} at {recipe.train_size or recipe.size}."
    for images in range(recipe.images_per_pass - 1, 0, -1):
        try:
            if recipe.batch % images == 0 and fits(network, batches, images, device, precision, spare):
                return HarnessError(
                    f"{cause} It fits with --set micro_batch={images}. That keeps the batch of {recipe.batch}, "
                    "but changes BatchNorm's statistics and some losses, so it is another job and is marked as such."
                )
        except ValueError:  # BatchNorm on pooled features refuses a single image.
            break
    return HarnessError(f"{cause} No smaller micro-batch fits either. Use a device with more, or --set a smaller size.")
