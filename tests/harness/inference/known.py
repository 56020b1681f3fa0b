"""Networks whose right answers are known without training, images for them, and runs made by hand."""

from dataclasses import asdict

import cv2
import numpy as np
import torch
from torch import nn

from harness import Enhancer, Method, Options, Recipe, Size
from harness.compute.models import fresh_model
from harness.data.masks import distinct_colours
from harness.files import write_record
from harness.inference.usage import USAGE, Usage
from harness.nn import Detections, EnhancerNetwork, InstanceNetwork, SemanticNetwork
from harness.settings import layer, resolve

CLASSES = ["red", "green", "blue"]
RAW = {"mean": (0, 0, 0), "std": (255, 255, 255)}


class Brightest(SemanticNetwork):
    """A pixel's class is its brightest channel."""

    def __init__(self, options, setup):
        super().__init__()
        self.gain = nn.Parameter(torch.tensor(20.0))

    def forward(self, images):
        return self.gain * images


class Blobs(InstanceNetwork):
    """An object is a connected patch of one channel, and its score is its brightness."""

    def __init__(self, options, setup):
        super().__init__()
        self.unused, self.most = nn.Parameter(torch.zeros(())), options.detections

    def loss(self, images, targets):
        return {"none": self.unused.square()}

    def predict(self, images):
        [(height, width)], [original] = images.sizes, images.originals
        found = []
        for label, channel in enumerate(images.pixels[0, :, :height, :width].contiguous().numpy()):
            count, parts = cv2.connectedComponents((channel > 0.1).view(np.uint8))
            found += [(float(channel[mask].max()), label, mask) for mask in (parts == n for n in range(1, count))]
        found = sorted(found, key=lambda each: -each[0])[: self.most]
        masks = [cv2.resize(m.view(np.uint8), original[::-1], interpolation=cv2.INTER_NEAREST) for _, _, m in found]
        stacked = torch.from_numpy(np.array(masks, bool).reshape(-1, *original))
        scores, labels = (torch.tensor([each[part] for each in found]) for part in (0, 1))
        return [Detections(scores, labels.long(), stacked)]


class BlobOptions(Options):
    detections: int = 100


BRIGHTEST = Method("brightest", "semantic", "A test", f"{__name__}:Brightest", Recipe(steps=1, size="64x48", **RAW))
BLOBS = Method(
    "blobs",
    "instance",
    "A test",
    f"{__name__}:Blobs",
    Recipe(steps=1, size="640x480", resize="fit", **RAW),
    BlobOptions(),
)


def store_run(folder, method, classes=CLASSES, layers=(), usage=None, prepare=lambda network: None, **changes):
    """A finished run with the weights that training would start from."""
    settings = resolve(method, [*layers, layer(changes, "the test")], "the test")
    model = fresh_model(settings, classes, {})
    prepare(model.network)
    model.save(folder / "weights.safetensors")
    identity = {"method": method.name, "data": {"classes": classes}, "enhancer": None}
    write_record(folder / "run.json", {"settings": settings.plain(), "data": {"name": "own"}, "identity": identity})
    write_record(folder / USAGE, asdict(Usage(distinct_colours(len(classes)), **(usage or {}))))
    return folder


def discs(size, radius, spots):
    """A black image with a disc at each (x, y, class, brightness)."""
    image = np.zeros((size[1], size[0], 3), np.uint8)
    for x, y, label, brightness in spots:
        cv2.circle(image, (x, y), radius, [brightness * (channel == label) for channel in range(3)], -1)
    return image


def survey_image(seed=0, size=Size(6000, 4000), grid=(20, 15)):  # noqa: B008
    """An ellipse or a ring in each cell of a grid, often wider than an overlap, and the class and area of each."""
    rng, image, objects = np.random.default_rng(seed), np.zeros((*size[::-1], 3), np.uint8), []
    width, height = size.width // grid[0], size.height // grid[1]
    for row, column in np.ndindex(grid[::-1]):
        cell, label = np.zeros((height, width), np.uint8), int(rng.integers(3))
        axes = rng.integers(6, min(width, height) // 2 - 8, 2).tolist()
        centre = [int(rng.integers(max(axes) + 7, side - max(axes) - 6)) for side in (width, height)]
        cv2.ellipse(cell, centre, axes, rng.uniform(0, 180), 0, 360, 230, 8 if rng.random() < 0.2 else -1)
        image[row * height : (row + 1) * height, column * width : (column + 1) * width, label] = cell
        objects.append((label, np.count_nonzero(cell)))
    return image, objects


def write_video(path, frames, rate=10, codec="mp4v"):
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*codec), rate, frames[0].shape[1::-1])
    for frame in frames:
        writer.write(np.ascontiguousarray(frame[..., ::-1]))
    writer.release()


class Negative(EnhancerNetwork):
    def __init__(self):
        super().__init__()
        self.white = nn.Parameter(torch.ones(()))

    def predict(self, image):
        return self.white - image


NEGATIVE = Enhancer("negative", "A test", f"{__name__}:Negative", Recipe(steps=1), "https://example.org")
