"""Example images beside their annotations, chosen by rule so that nobody picks the best."""

import base64
import io
from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image

from harness.data.images import read_image, resize_labels
from harness.data.masks import distinct_colours, palette
from harness.data.model import IGNORE, Dataset, Sample
from harness.describe.objects import Instances, Regions
from harness.recipe import Size
from reports.datasets.model import Pair

GALLERY, SAMPLES, LONGER_SIDE = 6, 12, 360
_UNLABELLED = (128, 128, 128)


def _evenly(items: Sequence[int], count: int) -> list[int]:
    count = min(count, len(items))
    return [items[(2 * index + 1) * len(items) // (2 * count)] for index in range(count)]


def choose(labels: Sequence[set[int]]) -> tuple[list[int], list[int]]:
    """From the classes of each image's objects, the places of the gallery and of further samples.

    The gallery takes an image of each class, rarest first. The rest are evenly spaced.
    """
    holders: dict[int, list[int]] = {}
    for index, classes in enumerate(labels):
        for label in sorted(classes):
            holders.setdefault(label, []).append(index)
    gallery: list[int] = []
    for turn, images in enumerate(sorted(holders.values(), key=len)[:GALLERY]):
        if fresh := [index for index in images if index not in gallery]:
            gallery.append(fresh[(2 * turn + 1) * len(fresh) // (2 * GALLERY)])  # Neighbouring frames look alike.
    annotated = [index for index, classes in enumerate(labels) if classes]
    gallery += _evenly([index for index in annotated if index not in gallery], GALLERY - len(gallery))
    return gallery, _evenly([index for index in annotated if index not in gallery], SAMPLES)


def _encoded(image: Image.Image, **how: Any) -> str:
    file = io.BytesIO()
    image.save(file, **how)
    return base64.b64encode(file.getvalue()).decode()


def draw_pair(sample: Sample, dataset: Dataset) -> Pair:
    """Label images take their classes' colours. Instances take one colour each, on black."""
    image = Image.fromarray(read_image(sample.image))
    if dataset.task == "semantic":
        regions, colours = Regions(sample, dataset), palette(dataset)
        numbered, names = regions.labels, {each.label: dataset.classes[each.label] for each in regions}
        names[IGNORE] = "unlabelled"
    else:
        numbered, names, found = np.zeros((image.height, image.width), np.uint8), {}, Instances(sample, dataset)
        numbered[~found.background] = IGNORE
        for index, each in enumerate(found):  # Small ones stay visible.
            number = 1 + index % (IGNORE - 1)
            numbered[each.window][each.inside], names[number] = number, dataset.classes[each.label]
        colours, names[IGNORE] = [(0, 0, 0), *distinct_colours(len(names))], "crowd"
    colours += [_UNLABELLED] * (IGNORE + 1 - len(colours))
    key = [(names[number], colours[number]) for number in np.unique(numbered).tolist() if number in names]
    image.thumbnail((LONGER_SIDE, LONGER_SIDE))
    mask = Image.fromarray(resize_labels(numbered, Size(*image.size)))
    mask.putpalette([channel for colour in colours for channel in colour])
    return Pair(sample.name, *image.size, _encoded(image, format="JPEG", quality=80), _encoded(mask, format="PNG"), key)
