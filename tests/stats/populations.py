"""Generated populations of test images, as evidence for two methods. A test set is a draw from one."""

from dataclasses import replace

import numpy as np

from harness.scoring.precision import IOUS, MATCH, Matches
from harness.scoring.semantic import Pixels

SUIM_LIKE = (1, 42 / 110, 28 / 110, 12 / 110, 55 / 110, 64 / 110)
"""The share of the images that hold each class."""
COMMON = (1, 0.6, 0.6, 0.6, 0.6, 0.6)


def pixel_population(shares, images=30_000, seed=0):
    """Areas are log-normal. One object in ten is all but missed, and a class is sometimes seen where it is not."""
    rng, shape = np.random.default_rng(seed), (images, len(shares))
    true = (rng.random(shape) < shares) * np.minimum(rng.lognormal(9.6, 1, shape), 150_000)
    true[:, 0] = rng.uniform(100_000, 300_000, images)
    ease, both = rng.normal(1.6, 0.9, shape) - 4 * (rng.random(shape) < 0.1), []
    for gain in (0.15, 0):
        right = true / (1 + np.exp(-(ease + gain + rng.normal(0, 0.6, shape))))
        wrong = true * rng.exponential(0.1, shape) + (rng.random(shape) < 0.05) * rng.lognormal(7.5, 1, shape)
        counts = np.array([[right, true, right + wrong]]).astype(np.int64)
        both.append(Pixels(tuple(map(str, range(len(shares)))), "generated", ("generated",), (False,), counts))
    return both


def object_population(shares, images=30_000, seed=0):
    """Objects of one image are alike in difficulty. Scores follow the IoU loosely, and some detections are false."""
    rng, shape = np.random.default_rng(seed), (images, len(shares))
    objects = ((rng.random(shape) < shares) * rng.geometric(0.6, shape)).astype(np.int32)
    image, label = (np.repeat(each.ravel(), objects.ravel()) for each in np.indices(shape))
    ease, both = rng.normal(0.6, 0.8, images)[image] + rng.normal(0, 0.7, len(image)), []
    for gain in (0.1, 0):
        quality, false = ease + gain + rng.normal(0, 0.4, len(image)), len(image) // 2
        table = np.zeros(len(image) + false, MATCH)
        table["image"] = np.concatenate([image, rng.integers(images, size=false)])
        table["label"] = np.concatenate([label, rng.choice(label, false)])
        table["hit"][: len(image)] = (1 << np.searchsorted(IOUS, 1 / (1 + np.exp(-quality)))) - 1
        scores = np.concatenate([quality, np.full(false, -0.5)]) + rng.normal(0, 1, len(table))
        table = table[np.lexsort((-scores, table["label"]))]
        both.append(Matches(tuple(map(str, range(len(shares)))), "generated", "generated", objects, table))
    return both


def draw(population, chosen):
    """For objects, `chosen` must be distinct images."""
    if isinstance(population, Pixels):
        return replace(population, counts=population.counts[:, :, chosen])
    numbers = np.full(population.images, -1)
    numbers[chosen] = np.arange(len(chosen))
    table = population.detections[numbers[population.detections["image"]] >= 0]
    table["image"] = numbers[table["image"]]
    return replace(population, objects=population.objects[chosen], detections=table)
