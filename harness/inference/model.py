"""A trained run, loaded to predict on images of any size."""

import math
import os
import weakref
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Self

import cv2
import numpy as np
import torch

from harness.compute.backend import open_device
from harness.compute.enhance import enhanced, load_enhancer
from harness.data.augment import resize_image
from harness.data.images import read_image
from harness.data.masks import Colour
from harness.errors import InputError
from harness.files import user_path
from harness.hardware import choose_device
from harness.inference.networks import OwnNetwork, ServedNetwork
from harness.inference.overlay import draw_overlay
from harness.inference.parts import Parts
from harness.inference.prediction import Box, Instance, Prediction
from harness.inference.seams import merge_instances
from harness.inference.threshold import check_threshold
from harness.inference.tiles import OVERLAP, Tile, blend_labels, lay_tiles, parse_tiling
from harness.method import Task
from harness.recipe import Size
from harness.registry import enhancers

ImageSource = str | os.PathLike[str] | np.ndarray
UNCHOSEN_THRESHOLD = 0.5
USUAL_IMAGE = Size(640, 480)
WORKING_PIXELS = 1920 * 1088
"""Masks and enhancers take memory by the pixel, so they get no more than this unless training's images had more."""
MOST_OBJECTS = 2**16 - 1


def _pixels(image: ImageSource) -> np.ndarray:
    if isinstance(image, str | os.PathLike):
        return read_image(user_path(Path(image)))
    pixels = np.asarray(image)
    if pixels.dtype != np.uint8 or pixels.ndim != 3 or pixels.shape[2] != 3 or not pixels.size:
        raise InputError(f"the image is {pixels.dtype} of shape {pixels.shape}. Give a path, or (H, W, 3) uint8 RGB.")
    return pixels


def _at_most(size: Size, pixels: int) -> Size:
    factor = min(1, math.sqrt(pixels / math.prod(size)))
    return Size(max(1, round(size.width * factor)), max(1, round(size.height * factor)))


def _cut_out(mask: np.ndarray, size: Size) -> tuple[Box, np.ndarray] | None:
    """The box and its part of a mask that is resized to `size`, or None if nothing is set."""
    if mask.shape != size[::-1]:
        mask = cv2.resize(mask.view(np.uint8) * np.uint8(255), size, interpolation=cv2.INTER_LINEAR) > 127
    return (box := Box.around(mask), mask[box.slices].copy()) if mask.any() else None


class TrainedModel:
    """Get one from `harness.load_run`."""

    def __init__(self, parts: Parts, device: str | None = None) -> None:
        parts.require_code()
        settings, usage, chosen = parts.settings, parts.usage, choose_device(device)
        self.parts = parts
        self.method: str = settings.method.name
        self.task: Task = settings.method.task
        self.classes: list[str] = list(parts.run.classes)
        self.colours: list[Colour] = usage.colours
        self.threshold: float = usage.threshold.value if usage.threshold else UNCHOSEN_THRESHOLD
        self.threshold_source: str = usage.threshold.source if usage.threshold else "default"
        """What it was chosen on: validation or training."""
        self.trained_on: Size = usage.image_size or max(settings.recipe.size, USUAL_IMAGE, key=math.prod)
        self.cap: int | None = None
        """The most detections in one pass, as the last pass told."""
        self.device, self.enhancer = open_device(chosen.spec), None
        self.network: OwnNetwork | ServedNetwork
        processes = ExitStack()
        self._finalise = weakref.finalize(self, processes.close)
        with torch.random.fork_rng([]):  # Building seeds it, and it is the caller's.
            if parts.enhancer:
                self.enhancer = load_enhancer(enhancers()[str(settings.run.enhancer)], parts.enhancer, self.device)
            if adapter := settings.method.adapter:
                self.network = ServedNetwork(processes.enter_context(adapter.serve(parts.run, chosen)))
            else:
                self.network = OwnNetwork(parts, self.device)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """Ends an adapter's process, which otherwise ends with this object."""
        self._finalise()

    def tiles(self, size: Size, tile: str | int | tuple[int, int], overlap: float) -> list[list[Tile]]:
        return lay_tiles(size, parse_tiling(tile, overlap), overlap, self.trained_on)

    def predict(
        self,
        image: ImageSource,
        *,
        threshold: float | None = None,
        tile: str | int | tuple[int, int] = "auto",
        overlap: float = OVERLAP,
        on_tile: Callable[[], None] = lambda: None,
    ) -> Prediction:
        """Of a file, or of (H, W, 3) uint8 RGB. `tile` is auto, off or a size; `on_tile` is called after each."""
        check_threshold(threshold, self.task)
        pixels = _pixels(image)
        rows = self.tiles(Size(pixels.shape[1], pixels.shape[0]), tile, overlap)
        tiles = [each for row in rows for each in row]

        def view(box: Box) -> np.ndarray:
            return self._enhanced(pixels[box.slices])

        def probabilities(box: Box) -> np.ndarray:
            shares = self.network.probabilities(view(box), box.size)
            on_tile()
            return shares

        with torch.no_grad():
            if self.task == "instance":
                return self._instances(view, tiles, self.threshold if threshold is None else threshold, on_tile)
            if len(tiles) > 1:
                labels = blend_labels(rows, len(self.classes), probabilities)
            else:
                labels = self.network.labels(view(tiles[0].box), tiles[0].box.size)
                on_tile()
        return Prediction(self.task, self.classes, labels, tiles=len(tiles))

    def overlay(self, image: ImageSource, prediction: Prediction) -> np.ndarray:
        """(H, W, 3) uint8 RGB: the image with its prediction painted on it."""
        return draw_overlay(_pixels(image), prediction, self.colours)

    def working_size(self, size: Size) -> Size:
        return _at_most(size, max(WORKING_PIXELS, math.prod(self.trained_on)))

    def _enhanced(self, pixels: np.ndarray) -> np.ndarray:
        if not self.enhancer:
            return pixels
        smaller = resize_image(pixels, self.working_size(Size(pixels.shape[1], pixels.shape[0])))
        return enhanced(self.enhancer, torch.tensor(smaller, device=self.device)).cpu().numpy()

    def _detect(self, pixels: np.ndarray, box: Box, threshold: float) -> tuple[list[Instance], bool]:
        """The objects in one tile, and whether they fill the cap."""
        scores, labels, masks, self.cap = self.network.detect(pixels, self.working_size(box.size))
        if not np.isfinite(scores).all():
            raise InputError(f"{self.parts.run.folder} gives scores that are not finite. Train it with a lower lr.")
        kept = [each for each in zip(scores, labels, masks, strict=True) if each[0] >= threshold]
        instances = [
            Instance(label, score, part[0].moved(box.left, box.top), part[1])
            for score, label, mask in kept
            if (part := _cut_out(mask.cpu().numpy() if torch.is_tensor(mask) else mask, box.size))
        ]
        return instances, bool(self.cap and len(kept) >= self.cap)

    def _instances(
        self, view: Callable[[Box], np.ndarray], tiles: list[Tile], threshold: float, on_tile: Callable[[], None]
    ) -> Prediction:
        full = []

        def seen() -> Iterator[tuple[Tile, list[Instance]]]:
            for tile in tiles:
                found, capped = self._detect(view(tile.box), tile.box, threshold)
                full.append(capped)
                on_tile()
                yield tile, found

        instances = merge_instances(seen())
        if len(instances) > MOST_OBJECTS:
            raise InputError(f"there are more than {MOST_OBJECTS:,} objects. Raise the threshold, or cut the image.")
        numbers = np.zeros((tiles[-1].box.bottom, tiles[-1].box.right), np.uint16)
        for number, each in sorted(enumerate(instances, 1), key=lambda pair: -pair[1].area):  # Small ones stay visible.
            numbers[each.box.slices][each.mask] = number
        return Prediction(self.task, self.classes, numbers, instances, len(tiles), any(full))
