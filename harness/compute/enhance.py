"""Training an image enhancer, and applying it to files."""

import pkgutil
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

import torch
from PIL import Image
from torch import Tensor

from harness.compute.backend import open_device, place
from harness.compute.batches import PairBatches
from harness.compute.checkpoints import loading, read_checkpoint
from harness.compute.loop import Session
from harness.compute.models import Model
from harness.compute.train import train
from harness.data.images import read_image
from harness.data.model import Sample
from harness.files import atomic
from harness.method import Enhancer
from harness.nn import EnhancerNetwork, load_strictly
from harness.progress import Monitor
from harness.recipe import Recipe
from harness.weights import WeightsInfo, read_info


def _build(enhancer: Enhancer) -> EnhancerNetwork:
    torch.manual_seed(0)
    return pkgutil.resolve_name(enhancer.build)()


def train_enhancer(
    enhancer: Enhancer, recipe: Recipe, pairs: Sequence[Sample], weights: Path, device: str, monitor: Monitor
) -> None:
    model = Model(_build(enhancer), WeightsInfo(enhancer.name, [], False, {}))
    session = Session(weights.with_name("checkpoints"), monitor)
    train(model, PairBatches(pairs, recipe, 0), device, "auto", session)
    model.save(weights)
    shutil.rmtree(session.checkpoints, ignore_errors=True)


def load_enhancer(enhancer: Enhancer, weights: Path, device: torch.device) -> EnhancerNetwork:
    network, state = _build(enhancer), read_checkpoint(weights).state
    with loading(weights):
        load_strictly(network, state) if read_info(weights) else network.import_checkpoint(state)
    return place(network, device).eval()


def enhanced(network: EnhancerNetwork, image: Tensor) -> Tensor:
    """(H, W, 3) uint8 in and out."""
    values = network.predict(image.permute(2, 0, 1)[None] / 255)[0]
    return (values.clamp(0, 1) * 255).round().to(torch.uint8).permute(1, 2, 0)


@torch.no_grad()
def enhance_images(
    enhancer: Enhancer, weights: Path, sources: Mapping[Path, Path], device: str, monitor: Monitor
) -> None:
    """Write each key of `sources` as the enhanced image of its value."""
    target = open_device(device)
    network = load_enhancer(enhancer, weights, target)
    torch.backends.cudnn.benchmark = False
    with monitor.stage("enhancing", len(sources)) as update:
        for done, (path, source) in enumerate(sources.items(), 1):
            image = enhanced(network, torch.tensor(read_image(source), device=target))
            with atomic(path) as draft:
                Image.fromarray(image.cpu().numpy()).save(draft, compress_level=1)
            update(done, "")
