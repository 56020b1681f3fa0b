"""What is measured of one image."""

from dataclasses import dataclass

import cv2
import numpy as np

from harness.data.images import read_image
from harness.data.model import Dataset, Sample
from harness.describe.contrast import bhattacharyya, colour_bins, histogram, local_contrast
from harness.describe.objects import read_objects

GRID = 64
"""The side of the location map."""
OBJECT = np.dtype([("label", int), *((name, float) for name in ("area", "size", "global_contrast", "local_contrast"))])
"""`size` is the area in percent of the image. A contrast that is undefined is NaN."""


@dataclass(frozen=True)
class ImageFacts:
    pixels: int
    channels: tuple[float, ...]
    class_pixels: np.ndarray
    objects: np.ndarray
    """Of OBJECT."""
    left_out: int
    cover: np.ndarray
    """(GRID, GRID): the share of each cell that an object covers, summed over objects."""


def measure_image(sample: Sample, dataset: Dataset) -> ImageFacts:
    image, found = read_image(sample.image), read_objects(sample, dataset)
    bins = colour_bins(image)
    background = histogram(bins, found.background)
    cover, objects = np.zeros(bins.shape, np.float32), []
    for each in found:
        near, area = bins[each.window], np.count_nonzero(each.inside)
        overall = bhattacharyya(histogram(near, each.inside), background)
        local = local_contrast(near, each.inside, found.labelled[each.window])
        objects.append((each.label, area, 100 * area / bins.size, overall, local))
        cover[each.window] += each.inside
    grid = cv2.resize(cover, (GRID, GRID), interpolation=cv2.INTER_AREA)
    return ImageFacts(bins.size, cv2.mean(image)[:3], found.pixels, np.array(objects, OBJECT), found.left_out, grid)
