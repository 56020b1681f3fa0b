"""The processes that work on one job together, one for each device."""

import os
import warnings
from contextlib import AbstractContextManager, nullcontext
from datetime import timedelta
from pathlib import Path
from typing import Any

import torch
from torch import distributed, nn

PATIENCE = timedelta(days=7)
"""A member waits while the leader scores or enhances. Whoever started the team ends it when one of them dies."""


class Team:
    """One process alone."""

    rank, size = 0, 1

    @property
    def leads(self) -> bool:
        """The leader alone writes to the run's folder."""
        return self.rank == 0

    def gather[T](self, value: T) -> list[T]:
        """Every member's value, by rank. It returns only when all have called it."""
        return [value]

    def join_gradients(self, module: nn.Module) -> nn.Module:
        """A module whose backward pass leaves the mean of the members' gradients."""
        return module

    def alone(self, joined: nn.Module) -> AbstractContextManager[Any]:
        """Gradients only add up in here, and are exchanged by the next pass outside."""
        return nullcontext()

    def part(self, joined: nn.Module) -> None:
        """Exchange no more gradients, even after a pass that broke off."""

    def share_buffers(self, network: nn.Module) -> None:
        """Give every member the leader's BatchNorm statistics."""


class Processes(Team):
    def __init__(self, rank: int, size: int, meeting: Path, on_gpu: bool) -> None:
        from accelerate import Accelerator, DistributedDataParallelKwargs

        self.rank, self.size = rank, size
        os.environ.update(RANK=str(rank), LOCAL_RANK=str(rank), WORLD_SIZE=str(size), LOCAL_WORLD_SIZE=str(size))
        if Path("/sys/class/net/lo").exists():  # They are on one machine, and need not listen to others.
            os.environ.update(GLOO_SOCKET_IFNAME="lo", NCCL_SOCKET_IFNAME="lo")
        # Messages go by gloo on a GPU too, where NCCL would make the host wait for the device.
        backend = "cpu:gloo,cuda:nccl" if on_gpu else "gloo"
        distributed.init_process_group(backend, meeting.as_uri(), PATIENCE, size, rank)
        # A head may see no object in a micro-batch. Each micro-batch keeps its own BatchNorm statistics.
        joining = DistributedDataParallelKwargs(find_unused_parameters=True, broadcast_buffers=False)
        self._accelerator = Accelerator(
            device_placement=False, cpu=not on_gpu, mixed_precision="no", dynamo_backend="no", kwargs_handlers=[joining]
        )
        warnings.filterwarnings("ignore", "Grad strides do not match|find_unused_parameters")

    def gather[T](self, value: T) -> list[T]:
        values = [value] * self.size
        distributed.all_gather_object(values, value)
        return values

    def join_gradients(self, module: nn.Module) -> nn.Module:
        return self._accelerator.prepare_model(module)

    def alone(self, joined: nn.Module) -> AbstractContextManager[Any]:
        return self._accelerator.no_sync(joined)

    def part(self, joined: nn.Module) -> None:
        if isinstance(joined, nn.parallel.DistributedDataParallel):
            joined._remove_autograd_hooks()

    @torch.no_grad()
    def share_buffers(self, network: nn.Module) -> None:
        leaders = self.gather([each.cpu() for each in network.buffers()] if self.leads else [])[0]
        for own, given in zip(network.buffers(), leaders, strict=True):
            own.copy_(given)
