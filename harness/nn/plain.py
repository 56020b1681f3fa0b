"""Building the network of a method's file, and giving a plain `nn.Module` the semantic contract."""

import inspect
import sys
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from harness.errors import HarnessError, InputError
from harness.filemethod.loader import run
from harness.filemethod.model import UNREADABLE, FileOptions
from harness.filemethod.sources import Sources
from harness.method import Setup
from harness.nn.networks import InstanceNetwork, Network, SemanticNetwork
from harness.nn.state import State, load_strictly


class Plain(SemanticNetwork):
    def __init__(self, net: nn.Module, classes: int) -> None:
        super().__init__()
        self.net, self.classes = net, classes

    def forward(self, images: Tensor) -> Tensor:
        """Takes the logits out of what torchvision's and transformers' models return, and refuses anything else."""
        out: Any = self.net(images)
        if isinstance(out, Mapping) and len(out) == 1:
            [out] = out.values()
        if not isinstance(out, Tensor) or out.ndim != 4 or out.shape[1] != self.classes or not out.is_floating_point():
            found = f"{out.dtype} {tuple(out.shape)}" if isinstance(out, Tensor) else f"a {type(out).__name__}"
            raise InputError(
                f"{type(self.net).__name__}.forward gives {found}. "
                f"Return one tensor of logits, (batch, {self.classes} classes, height, width)."
            )
        return out

    def load_pretrained(self, role: str, state: State) -> None:
        super().load_pretrained(f"net.{role}", state)

    def import_checkpoint(self, state: State) -> None:
        load_strictly(self.net, state)

    def components(self) -> Mapping[str, nn.Module]:
        return dict(self.net.named_children())


def _signature(make: Any) -> inspect.Signature:
    """Leaves annotations unevaluated, since they may name what only a type checker imports."""
    if sys.version_info < (3, 14):  # In a CUDA image, where the GPU tests run.
        return inspect.signature(make)
    from annotationlib import Format

    return inspect.signature(make, annotation_format=Format.STRING)


def build(options: FileOptions, setup: Setup) -> Network:
    file = options.__file__
    if isinstance(file.sources, str):
        raise InputError(file.sources)
    path = file.sources.root / file.sources.entry
    given = {name: setup.size if name == "size" else setup.classes for name in file.given}
    with blamed(file.sources):
        with torch.random.fork_rng(devices=[]):  # The file runs once, so its own draws must not move a seed's weights.
            module = run(file.sources)
        make = getattr(module, file.network)
        defaults = {name: each.default for name, each in _signature(make).parameters.items()}
        for read, found in ((file.constants, vars(module)), (file.defaults, defaults)):
            for name in (name for name, value in read.items() if found.get(name, value) != value):
                raise InputError(f"{path}: {name} {UNREADABLE}")
        network = make(**given, **options.model_dump())
    if not isinstance(network, nn.Module):
        raise InputError(f"{path}: {file.network} gives a {type(network).__name__}. Derive it from torch.nn.Module.")
    if isinstance(network, InstanceNetwork) != (file.task == "instance"):
        remedy = "Derive it from harness.nn.InstanceNetwork" if file.task == "instance" else 'Add TASK = "instance"'
        raise InputError(f"{path}: {file.network} does not fit the {file.task} task. {remedy}.")
    return network if isinstance(network, Network) else Plain(network, setup.classes)


@contextmanager
def blamed(sources: Sources) -> Iterator[None]:
    """A fault in the user's code is bad input, at its line."""
    try:
        yield
    except (HarnessError, MemoryError):
        raise
    except (Exception, SystemExit) as error:
        files = {str(sources.root / name) for name in sources.files}
        own = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename in files]
        place = f"{own[-1].filename}:{own[-1].lineno}" if own else sources.root / sources.entry
        raise InputError(f"{place}: {type(error).__name__}: {error}") from error
