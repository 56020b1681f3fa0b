"""What a network computes with fixed weights: the same on any processor and release of torch, but for rounding."""

import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_leaves

from harness.compute.backend import open_device, place
from harness.compute.models import build_network
from harness.compute.profile import count_parameters
from harness.compute.train import make_batches
from harness.data.model import Dataset
from harness.gate.baseline import read_suite
from harness.nn.cost import count_macs
from harness.settings import Settings


def _noise(name: str, shape: torch.Size) -> Tensor:
    """From numpy's frozen generator. Torch's initialisers draw otherwise from one release to the next."""
    uniform = np.random.RandomState(zlib.crc32(name.encode())).uniform(-1, 1, tuple(shape))
    return torch.tensor(3**0.5 * uniform, dtype=torch.float32)


@torch.no_grad()
def fixed_network(settings: Settings, classes: int) -> Any:
    """Constants keep their value but for a little noise, so that no branch stays switched off by a zero."""
    network, other = (build_network(settings.with_seed(seed), classes, False) for seed in (0, 1))
    damped = re.compile(read_suite()["damped"])
    twins = dict(other.named_parameters()) | dict(other.named_buffers())
    for name, tensor in network.named_parameters():
        constant, matrix = torch.equal(tensor, twins[name]), tensor.ndim > 1
        scale = (tensor[0].numel() ** -0.5 if matrix else 1) * (1 if matrix and not constant else 0.1)
        tensor.copy_(tensor * constant + scale * (0.05 if damped.search(name) else 1) * _noise(name, tensor.shape))
    for name, buffer in network.named_buffers():
        if not torch.equal(buffer, twins[name]):
            buffer.copy_(_noise(name, buffer.shape))
    return place(network, open_device("cpu")).eval()


def first_batch(settings: Settings, dataset: Dataset) -> tuple[Any, Any]:
    batches = make_batches(settings, dataset)
    batch: Any = batches[0]
    return batches.arguments(batch, torch.device("cpu"))


def predict_step(network: Any, settings: Settings, images: Any) -> Callable[[], Any]:
    arguments = (images, tuple(images.shape[-2:])) if settings.method.task == "semantic" else (images,)
    return torch.no_grad()(lambda: network.predict(*arguments))


def _signature(output: Any) -> float | None:
    """A number that moves by about 0.01 when the tensors change by 1%, and not with the order of their first axis."""
    tensors = [each for each in tree_leaves(output) if torch.is_tensor(each) and each.is_floating_point()]
    pooled = [each.double().sum(0) for each in tensors if each.numel()]
    if not pooled:
        return None
    values = torch.cat([each.flatten() for each in pooled])
    size = values.norm().clamp(min=1e-9)
    return float(values @ _noise("signature", values.shape).double() / size + size.log())


@contextmanager
def _outputs(network: nn.Module) -> Iterator[dict[str, float]]:
    """The signature of each outermost part that runs inside, at its first call."""
    found: dict[str, float] = {}
    names = {part: name for name, part in network.named_modules() if name}
    running: list[nn.Module] = []

    def leave(part: nn.Module, _inputs: Any, output: Any) -> None:
        running.pop()
        if not running and names[part] not in found and (value := _signature(output)) is not None:
            found[names[part]] = value

    with ExitStack() as hooks:
        for part in names:
            hooks.enter_context(part.register_forward_pre_hook(lambda part, _: running.append(part)))
            hooks.enter_context(part.register_forward_hook(leave))
        yield found


def probe(settings: Settings, dataset: Dataset) -> dict[str, Any]:
    network = fixed_network(settings, len(dataset.classes))
    images, targets = first_batch(settings, dataset)
    with _outputs(network) as outputs, count_macs() as macs:
        predict_step(network, settings, images)()
    torch.manual_seed(0)
    terms = network.loss(images, targets)
    torch.stack(list(terms.values())).sum().backward()
    gradients = [each.grad[None] for each in network.parameters() if each.grad is not None]
    return {
        **count_parameters(network),
        "gflops": macs.layers / 1e9,
        "outputs": outputs,
        "losses": {name: term.item() for name, term in terms.items()},
        "gradient": _signature(gradients),
    }
