"""Writing a model's predictions for a split to files: label PNGs, or COCO results."""

import json
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from harness.compute.backend import open_device, place
from harness.compute.batches import normalise, stack_images
from harness.compute.models import Model
from harness.data.augment import input_size, padded_size, resize_image
from harness.data.coco import encode
from harness.data.images import read_image
from harness.data.masks import palette, write_labels
from harness.data.model import Dataset, Sample
from harness.errors import HarnessError
from harness.hardware import cores
from harness.nn import Detections, Images
from harness.progress import Update
from harness.recipe import Recipe, Size


@dataclass(frozen=True)
class _Input:
    sample: Sample
    pixels: np.ndarray
    original: Size
    padded: Size


def _ahead[A, B](work: Callable[[A], B], items: Iterable[A], threads: int) -> Iterator[B]:
    """`map` on other threads, which holds a bounded number of items."""
    if not threads:
        yield from map(work, items)
        return
    with ThreadPoolExecutor(threads) as pool:
        waiting: deque[Future[B]] = deque()
        for item in items:
            waiting.append(pool.submit(work, item))
            if len(waiting) > threads:
                yield waiting.popleft().result()
        yield from (future.result() for future in waiting)


def _read(sample: Sample, recipe: Recipe) -> _Input:
    image = read_image(sample.image)
    original = Size(image.shape[1], image.shape[0])
    size = input_size(original, recipe)
    return _Input(sample, resize_image(image, size), original, padded_size([size], recipe))


def _groups(inputs: Iterable[_Input], most: int, same: Callable[[_Input], Any]) -> Iterator[list[_Input]]:
    """Neighbours are batched only where that changes nothing for any of them, their padding above all."""
    group: list[_Input] = []
    for each in inputs:
        if group and (len(group) == most or same(each) != same(group[0])):
            yield group
            group = []
        group.append(each)
    if group:
        yield group


def as_images(resized: Sequence[np.ndarray], originals: Sequence[Size], recipe: Recipe, device: torch.device) -> Images:
    batch = stack_images(resized, padded_size([Size(each.shape[1], each.shape[0]) for each in resized], recipe))
    return Images(normalise(batch, recipe, device), batch["sizes"], [each[::-1] for each in originals])


def with_padding(images: Images, size: Size) -> tuple[int, int]:
    """The (height, width) of the logits, which also cover the padding, when the image has this size."""
    height, width = np.array(size[::-1]) * images.pixels.shape[-2:] / np.array(images.sizes[0])
    return int(height + 0.5), int(width + 0.5)


def label_images(network: Any, images: Images, size: Size) -> Tensor:
    """(B, height, width) uint8 indices of a semantic network's outputs, for images of one shape."""
    return network.predict(images.pixels, with_padding(images, size))[:, : size.height, : size.width].to(torch.uint8)


@dataclass(frozen=True)
class Predictor:
    model: Model
    recipe: Recipe
    dataset: Dataset
    device: str
    batch: int = 1

    def write(self, split: str, path: Path, update: Update = lambda *_: None) -> None:
        """In float32, with the network in evaluation mode."""
        device = open_device(self.device)
        network = place(self.model.network, device).eval()
        threads = min(4, cores() - 1) if device.type == "cuda" else 0
        inputs = _ahead(lambda sample: _read(sample, self.recipe), self.dataset.splits[split].samples, threads)
        labels = np.array([self.dataset.classes.index(name) for name in self.model.info.classes])
        if self.dataset.task == "semantic":
            path.mkdir()
            colours, table = palette(self.dataset), labels.astype(np.uint8)

            def save(item: tuple[Sample, np.ndarray]) -> None:
                write_labels(path / f"{item[0].name}.png", table.take(item[1]), colours)

            for done, _ in enumerate(_ahead(save, self._label_images(network, inputs, device), threads), 1):
                update(done, "")
            return
        ids = np.array(self.dataset.splits[split].category_ids)[labels]
        with path.open("w", encoding="utf-8") as file:
            opening = "["
            for done, (sample, found) in enumerate(self._detections(network, inputs, device), 1):
                for result in _coco_results(sample, found, ids):
                    file.write(f"{opening}\n{json.dumps(result)}")
                    opening = ","
                update(done, "")
            file.write("[]\n" if opening == "[" else "\n]\n")

    def _images(self, group: list[_Input], device: torch.device) -> Images:
        return as_images([each.pixels for each in group], [each.original for each in group], self.recipe, device)

    @torch.no_grad()
    def _label_images(
        self, network: Any, inputs: Iterable[_Input], device: torch.device
    ) -> Iterator[tuple[Sample, np.ndarray]]:
        def scored_size(each: _Input) -> Size:
            return self.dataset.protocols[0].size or each.original

        for group in _groups(inputs, self.batch, lambda each: (each.pixels.shape, scored_size(each))):
            labels = label_images(network, self._images(group, device), scored_size(group[0]))
            yield from zip((each.sample for each in group), labels.cpu().numpy(), strict=True)

    @torch.no_grad()
    def _detections(
        self, network: Any, inputs: Iterable[_Input], device: torch.device
    ) -> Iterator[tuple[Sample, Detections]]:
        for group in _groups(inputs, self.batch, lambda each: each.padded):
            yield from zip((each.sample for each in group), network.predict(self._images(group, device)), strict=True)


def _coco_results(sample: Sample, found: Detections, ids: np.ndarray) -> Iterator[dict[str, Any]]:
    if not found.scores.isfinite().all():
        raise HarnessError(f"the network gives scores that are not finite for {sample.name}. Train with a lower lr.")
    for score, label, mask in zip(found.scores.tolist(), found.labels.tolist(), found.masks.cpu().numpy(), strict=True):
        yield {"image_id": sample.id, "category_id": int(ids[label]), "segmentation": encode(mask), "score": score}
