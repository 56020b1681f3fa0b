"""Micro-batches: read and augmented as uint8 on the CPU, normalised on the device."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from harness.data.augment import augment, padded_size
from harness.data.coco import decode, object_rles
from harness.data.images import read_image
from harness.data.masks import read_truth
from harness.data.model import IGNORE, Dataset, Sample
from harness.errors import InputError
from harness.nn import Images, Objects
from harness.recipe import Recipe, Size

Batch = dict[str, Any]
View = tuple[np.ndarray, list[np.ndarray], list[int]]
"""An augmented image, its maps, and the label of each map that is an object."""


def _stack(arrays: Sequence[np.ndarray], size: Size, fill: int = 0) -> Tensor:
    """(N, H, W, ...) uint8, padded at the bottom and right."""
    stacked = np.full((len(arrays), size.height, size.width, *(arrays[0].shape[2:] if arrays else ())), fill, np.uint8)
    for slot, array in zip(stacked, arrays, strict=True):
        slot[: array.shape[0], : array.shape[1]] = array
    return torch.from_numpy(stacked)


def stack_images(images: Sequence[np.ndarray], size: Size) -> Batch:
    return {"pixels": _stack(images, size), "sizes": [image.shape[:2] for image in images]}


@lru_cache(maxsize=8)
def _channels(values: tuple[float, ...], device: torch.device) -> Tensor:
    with torch.inference_mode(False):
        return torch.tensor(values, device=device)


def normalise(batch: Batch, recipe: Recipe, device: torch.device, key: str = "pixels") -> Tensor:
    """(B, 3, H, W) float32, channels-last, with zero in the padding."""
    pixels = batch[key].to(device, non_blocking=True) - _channels(recipe.mean, device)
    pixels /= _channels(recipe.std, device)
    for image, (height, width) in zip(pixels, batch["sizes"], strict=True):
        if (height, width) != image.shape[:2]:
            image[height:] = 0
            image[:, width:] = 0
    return pixels.permute(0, 3, 1, 2)


@lru_cache(maxsize=2)
def _epoch_order(seed: int, epoch: int, count: int) -> np.ndarray:
    return np.random.default_rng([seed, 0, epoch]).permutation(count)


@dataclass(frozen=True)
class Batches:
    """Micro-batch number i depends on the seed and i alone: not on loader processes, nor on where a run resumed."""

    samples: Sequence[Sample]
    recipe: Recipe
    seed: int

    def __getitem__(self, index: int) -> Batch | InputError:
        """A fault is returned, since one raised in a loader process would reach the user as a traceback."""
        views, count = [], self.recipe.images_per_pass
        for position in range(index * count, (index + 1) * count):
            try:
                views.append(self.view(np.random.default_rng([self.seed, 1, position]), self.sample_at(position)))
            except InputError as error:
                return error
        sizes = [Size(image.shape[1], image.shape[0]) for image, _, _ in views]
        if self.recipe.augment == "crop" and (self.recipe.resize == "stretch" or self.recipe.train_size):
            sizes.append(self.recipe.train_size or self.recipe.size)
        size = padded_size(sizes, self.recipe)
        return stack_images([image for image, _, _ in views], size) | self.targets(views, size)

    def sample_at(self, position: int) -> Sample:
        rng = np.random.default_rng([self.seed, 2, position])
        if rng.random() < self.recipe.balance and self.chances is not None:
            return self.samples[rng.choice(len(self.samples), p=self.chances)]
        epoch, offset = divmod(position, len(self.samples))
        return self.samples[_epoch_order(self.seed, epoch, len(self.samples))[offset]]

    @cached_property
    def chances(self) -> np.ndarray | None:
        """Of each sample in a balanced draw, or None where nothing is labelled.

        A class is drawn, and then an image by the root of its amount, so that a few close-ups do not take every draw.
        """
        shown = [self.amounts(sample) for sample in self.samples]
        labels = sorted(set().union(*shown))
        roots = np.sqrt([[each.get(label, 0) for label in labels] for each in shown])
        return (roots / roots.sum(0)).mean(1) if labels else None

    def amounts(self, sample: Sample) -> Mapping[int, float]:
        """How much it shows of each class that it has."""
        return Counter(each.label for each in sample.objects if not each.crowd)

    def view(self, rng: np.random.Generator, sample: Sample) -> View:
        raise NotImplementedError

    def targets(self, views: list[View], size: Size) -> Batch:
        raise NotImplementedError

    def arguments(self, batch: Batch, device: torch.device) -> tuple[Any, Any]:
        """For the network's `loss`."""
        raise NotImplementedError


@dataclass(frozen=True)
class SemanticBatches(Batches):
    dataset: Dataset

    def amounts(self, sample: Sample) -> Mapping[int, float]:
        labels = read_truth(sample, self.dataset)[::4, ::4]
        shares = np.bincount(labels.ravel())[:IGNORE] / labels.size
        return {label: share for label, share in enumerate(shares) if share}

    def view(self, rng: np.random.Generator, sample: Sample) -> View:
        return *augment(rng, read_image(sample.image), [read_truth(sample, self.dataset)], self.recipe, True), []

    def targets(self, views: list[View], size: Size) -> Batch:
        return {"labels": _stack([maps[0] for _, maps, _ in views], size, IGNORE)}

    def arguments(self, batch: Batch, device: torch.device) -> tuple[Tensor, Tensor]:
        return normalise(batch, self.recipe, device), batch["labels"].to(device, non_blocking=True).long()


class InstanceBatches(Batches):
    def view(self, rng: np.random.Generator, sample: Sample) -> View:
        single = replace(sample, objects=tuple(each for each in sample.objects if not each.crowd))
        image, masks = augment(
            rng, read_image(sample.image), [decode(each) for each in object_rles(single)], self.recipe
        )
        seen = [index for index, mask in enumerate(masks) if mask.any()]
        return image, [masks[index] for index in seen], [single.objects[index].label for index in seen]

    def targets(self, views: list[View], size: Size) -> Batch:
        masks = [mask for _, maps, _ in views for mask in maps]
        spans = [(np.flatnonzero(mask.any(0)), np.flatnonzero(mask.any(1))) for mask in masks]
        boxes = [(xs[0], ys[0], xs[-1] + 1, ys[-1] + 1) for xs, ys in spans]
        return {
            "boxes": torch.from_numpy(np.array(boxes, np.float32).reshape(-1, 4)),
            "labels": torch.tensor([label for _, _, labels in views for label in labels], dtype=torch.int64),
            "masks": _stack(masks, size).view(torch.bool),
            "counts": [len(maps) for _, maps, _ in views],
        }

    def arguments(self, batch: Batch, device: torch.device) -> tuple[Images, list[Objects]]:
        parts = (
            batch[key].to(device, non_blocking=True).split(batch["counts"]) for key in ("boxes", "labels", "masks")
        )
        sizes = [(height, width) for height, width in batch["sizes"]]
        return Images(normalise(batch, self.recipe, device), sizes, sizes), [
            Objects(*each) for each in zip(*parts, strict=True)
        ]


class PairBatches(Batches):
    """For an enhancer. Each sample's `mask` is its reference image."""

    def view(self, rng: np.random.Generator, sample: Sample) -> View:
        assert sample.mask
        raw, reference = read_image(sample.image), read_image(sample.mask)
        if raw.shape != reference.shape:
            raise InputError(f"{sample.image} and {sample.mask} differ in size. Export both at the same size.")
        return *augment(rng, raw, [reference], self.recipe), []

    def targets(self, views: list[View], size: Size) -> Batch:
        return {"reference": _stack([maps[0] for _, maps, _ in views], size)}

    def arguments(self, batch: Batch, device: torch.device) -> tuple[Tensor, Tensor]:
        unit = self.recipe.model_copy(update={"mean": (0.0,) * 3, "std": (255.0,) * 3})
        return normalise(batch, unit, device), normalise(batch, unit, device, "reference")
