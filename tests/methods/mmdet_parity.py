"""Holding an instance method to mmdet's numbers, which `tests/oracles/mmdet_reference.py` writes."""

import pkgutil
from contextlib import contextmanager
from unittest import mock

import torch
from scipy.optimize import linear_sum_assignment
from torchvision.ops import masks_to_boxes

import methods
from harness import Setup
from harness.nn import Images, Objects
from tests.oracles.fixed_draws import fixed_rand, tickets

CLASSES = 7
ELLIPSES = [
    [(70, 75, 62, 66, 2), (150, 40, 30, 17, 0), (140, 120, 15, 30, 6)],
    [(50, 60, 33, 30, 4), (75, 70, 40, 25, 2)],
]
"""For each image: centre x and y, half width and height, label."""


def build(name, classes=CLASSES, pretrained=True, **options):
    """The method's network, with random weights."""
    method = next(method for method in methods.METHODS if method.name == name)
    chosen = type(method.options)(**{**dict(method.options), **options})
    return pkgutil.resolve_name(method.build)(chosen, Setup(classes, method.recipe.size, pretrained))


def batch():
    """Two noisy images of ellipses. The second is padded, and each has another size in the original frame."""
    generator = torch.Generator().manual_seed(0)
    sizes, originals = [(160, 192), (120, 150)], [(200, 240), (96, 120)]
    pixels = torch.randn(2, 3, 160, 192, generator=generator) / 2
    y, x = torch.arange(160)[:, None], torch.arange(192)
    targets = []
    for image, (height, width), shapes in zip(pixels, sizes, ELLIPSES, strict=True):
        masks = torch.stack([((x - cx) / a) ** 2 + ((y - cy) / b) ** 2 < 1 for cx, cy, a, b, _ in shapes])
        image += torch.einsum("nc,nhw->chw", torch.randn(len(masks), 3, generator=generator), masks.float())
        image[:, height:] = image[:, :, width:] = 0
        boxes = masks_to_boxes(masks) + torch.tensor([0, 0, 1, 1])
        targets.append(Objects(boxes, torch.tensor([shape[-1] for shape in shapes]), masks))
    return Images(pixels.contiguous(memory_format=torch.channels_last), sizes, originals), targets


def mmdet_reference(openmmlab, folder, config, spreads, overrides=None):
    """What mmdet makes of `batch()` with a config of its own, under `overrides` (dotted keys below `model`).

    Layers whose name ends in a match of a key of `spreads` are redrawn to give centred outputs of that deviation.
    Gives `state`, the counts `parameters` and `trainable`, each image's `detections` (`bboxes`, `scores`, `labels`,
    `masks`), `losses` under `fixed_draws`, and each parameter's `gradient_norms`.
    """
    images, targets = batch()
    request = {
        "config": config,
        "overrides": overrides or {},
        "spreads": spreads,
        "classes": CLASSES,
        "pixels": images.pixels.contiguous(),
        "sizes": images.sizes,
        "originals": images.originals,
        "targets": [vars(objects) for objects in targets],
    }
    torch.save(request, folder / "request.pt")
    openmmlab("mmdet_reference.py", folder / "request.pt", folder / "reference.pt")
    reference = torch.load(folder / "reference.pt", weights_only=True)
    (folder / "reference.pt").unlink()
    return reference


@contextmanager
def fixed_draws():
    """Sample anchors, RoIs and points as the oracle does."""

    def lottery(candidates):
        return tickets(candidates.cumsum(0) - 1).masked_fill(~candidates, -1)

    with mock.patch("torch.rand", fixed_rand), mock.patch("methods.parts.detection.sampling.lottery", lottery):
        yield


def assert_same_detections(ours, theirs, score_tolerance=1e-4, mask_tolerance=0.002):
    """In any order. `mask_tolerance` is the share of a mask's area that may differ, beyond one pixel."""
    for own, other in zip(ours, theirs, strict=True):
        areas = other["masks"].sum((1, 2))
        assert (areas > 20).sum() >= 10, "too few detections to prove anything"
        assert own.masks.shape == other["masks"].shape
        wrong = torch.stack([(other["masks"] ^ mask).sum((1, 2)) for mask in own.masks])
        gaps = (own.scores[:, None] - other["scores"]).abs()
        rows, columns = linear_sum_assignment(wrong + 1e3 * gaps + 1e6 * (own.labels[:, None] != other["labels"]))
        assert torch.equal(own.labels[rows], other["labels"][columns])
        assert gaps[rows, columns].max() < score_tolerance
        assert (wrong[rows, columns] <= 1 + mask_tolerance * areas[columns]).all(), wrong[rows, columns]


@contextmanager
def planted_change(parameter, factor=1.05):
    """Scale one output channel of a layer for a while."""
    original = parameter.detach().clone()
    parameter.detach()[0] *= factor
    try:
        yield
    finally:
        parameter.detach().copy_(original)
