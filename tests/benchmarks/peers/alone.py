"""Any method without a peer, on small and large inputs, to hold its time against its arithmetic."""

from functools import partial
from itertools import repeat

import cv2
import numpy as np

from harness.compute.models import build_network
from harness.recipe import Size
from harness.registry import methods
from tests.benchmarks.peers import ours
from tests.benchmarks.peers.networks import scene_batch
from tests.benchmarks.peers.table import rows_of

FRAME_4K = Size(3840, 2160)
CROWD = 10
"""Objects along each side of a crowded image."""


def crowded(batches, batch):
    """The same images with a grid of ellipses as their objects."""
    height, width = batch["pixels"].shape[1:3]
    axes = width // CROWD // 2, height // CROWD // 2
    centres = [((2 * x + 1) * axes[0], (2 * y + 1) * axes[1]) for x in range(CROWD) for y in range(CROWD)]
    masks = [cv2.ellipse(np.zeros((height, width), np.uint8), centre, axes, 0, 0, 360, 1, -1) for centre in centres]
    return batch | batches.targets([(None, masks, [0] * len(masks))] * ours.BATCH, Size(width, height))


def alone(name, bench):
    """With random weights, and SAM's ViT-B."""
    method, flags = methods()[name], bench.flags
    size = flags.baseline_size if method.task == "semantic" else flags.instance_size
    smaller = {"encoder": "vit-b"} if getattr(method.options, "encoder", "") == "vit-h" and not flags.tiny else {}
    settings = ours.settings_of(name, size, "smoke" if flags.tiny else "paper", **ours.whole_views(size), **smaller)
    network, (batches, batch) = build_network(settings, 6, True), scene_batch(bench, settings)
    for frame in (size, FRAME_4K):
        work = partial(ours.predict, images=ours.first_image(batches, batch, frame))
        times, [found, *_] = ours.time_inference(bench, network, settings, work)
        checked = f"{len(found.scores)} detections" if method.task == "instance" else ""
        title = f"`{name}` inference, {size}" + (f", masks at {frame}" if frame != size else "")
        yield from rows_of(title, times, macs=ours.macs_of(partial(work, network)), checked=checked)
    cases = {"": batch} | ({f" with {CROWD**2} objects": crowded(batches, batch)} if method.task == "instance" else {})
    for title, given in cases.items():
        times, loss, macs = ours.time_training(bench, network, batches, partial(repeat, given))
        work = f"`{name}` training step, {ours.BATCH} images of {size}{title}"
        yield from rows_of(work, times, macs=macs, checked=f"loss {loss:.3g}")
