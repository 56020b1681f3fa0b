"""One pass of a trained network over (H, W, 3) uint8 RGB, in this process or in an adapter's.

Results are stretched to `size`, and classes are in the run's order.
"""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from harness.compute.backend import place
from harness.compute.models import load_model
from harness.compute.predict import as_images, label_images, with_padding
from harness.data.augment import input_size, resize_image
from harness.inference.parts import Parts
from harness.nn import Images, SemanticNetwork
from harness.recipe import Size


class Found(NamedTuple):
    scores: list[float]
    labels: list[int]
    masks: Iterable[Any]
    """Bool arrays or tensors, each of the given size."""
    cap: int | None


class OwnNetwork:
    def __init__(self, parts: Parts, device: torch.device) -> None:
        settings, run = parts.settings, parts.run
        model = load_model(settings, run.weights, run.classes, parts.frozen)
        self.recipe, self.device = settings.recipe, device
        self.network: Any = place(model.network, device).eval()
        self.outputs = [run.classes.index(name) for name in model.info.classes]
        """The class of each of the network's outputs."""
        self.order: list[int] = np.argsort(self.outputs).tolist()
        """The output of each class."""
        self.cap = getattr(self.network, "detection_cap", None) or getattr(settings.options, "detections", None)

    @property
    def plain(self) -> bool:
        """Whether its labels are just its largest logits."""
        return type(self.network).predict is SemanticNetwork.predict

    def _images(self, pixels: np.ndarray, size: Size) -> Images:
        return as_images([resize_image(pixels, input_size(size, self.recipe))], [size], self.recipe, self.device)

    def labels(self, pixels: np.ndarray, size: Size) -> np.ndarray:
        """(height, width) uint8, as they were scored."""
        labels = label_images(self.network, self._images(pixels, size), size)[0].cpu().numpy()
        return cv2.LUT(labels, np.resize(np.array(self.outputs, np.uint8), 256))

    def probabilities(self, pixels: np.ndarray, size: Size) -> np.ndarray:
        """(height, width, K) float32."""
        if not self.plain:
            return np.eye(len(self.outputs), dtype=np.float32)[self.labels(pixels, size)]
        images = self._images(pixels, size)
        small = self.network(images.pixels).float()[:, self.order].softmax(1)
        return _stretched(small, with_padding(images, size), self.network.align_corners)[: size.height, : size.width]

    def detect(self, pixels: np.ndarray, size: Size) -> Found:
        [found] = self.network.predict(self._images(pixels, size))
        return Found(found.scores.tolist(), [self.outputs[n] for n in found.labels.tolist()], found.masks, self.cap)


class ServedNetwork:
    """`predict` is what `Adapter.serve` gives."""

    def __init__(self, predict: Callable[[np.ndarray], dict[str, np.ndarray]]) -> None:
        self.predict = predict

    def labels(self, pixels: np.ndarray, size: Size) -> np.ndarray:
        logits = torch.tensor(self.predict(pixels)["logits"])
        return _stretched(logits[None], (size.height, size.width)).argmax(2).astype(np.uint8)

    def probabilities(self, pixels: np.ndarray, size: Size) -> np.ndarray:
        return _stretched(torch.tensor(self.predict(pixels)["logits"]).softmax(0)[None], (size.height, size.width))

    def detect(self, pixels: np.ndarray, size: Size) -> Found:
        found = self.predict(resize_image(pixels, size))
        return Found(found["scores"].tolist(), found["labels"].tolist(), found["masks"], int(found["cap"]))


def _stretched(maps: Tensor, shape: tuple[int, int], align_corners: bool = False) -> np.ndarray:
    """(1, K, h, w) to (height, width, K)."""
    maps = maps.contiguous(memory_format=torch.channels_last)
    return F.interpolate(maps, shape, mode="bilinear", align_corners=align_corners)[0].permute(1, 2, 0).cpu().numpy()
