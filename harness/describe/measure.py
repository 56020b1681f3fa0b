"""One pass over a dataset's images, keeping a few numbers of each."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from harness.data.model import Dataset, Sample
from harness.data.parallel import in_threads
from harness.describe import gallery
from harness.describe.image import GRID, ImageFacts, measure_image
from harness.progress import Monitor
from reports.datasets.model import ClassCount, Histogram, Statistics
from reports.model import Values

SMALL, LARGE = 1, 30
"""In percent of the image."""
CHANNELS = ("red", "green", "blue")
CONTRASTS = ("global_contrast", "local_contrast")
_SIZES = [0, 0.1, 0.3, SMALL, 3, 10, LARGE, 100]


def _each_image(samples: Sequence[Sample], dataset: Dataset) -> Iterator[ImageFacts]:
    with Monitor().stage(f"measuring {dataset.name}", len(samples)) as update:
        for done, facts in enumerate(in_threads(partial(measure_image, dataset=dataset), samples), 1):
            update(done, "")
            yield facts


def measure(dataset: Dataset) -> Statistics:
    """Over all splits together, at each image's own size."""
    samples = [sample for split in dataset.splits.values() for sample in split.samples]
    location, class_pixels = np.zeros((GRID, GRID)), np.zeros(len(dataset.classes), np.int64)
    class_images = np.zeros_like(class_pixels)
    by_image, means, pixels, left_out = [], [], 0, 0
    for facts in _each_image(samples, dataset):
        by_image.append(facts.objects)
        means.append(facts.channels)
        location += facts.cover
        class_pixels += facts.class_pixels
        class_images[np.unique(facts.objects["label"])] += 1
        class_images[0] += dataset.task == "semantic" and facts.class_pixels[0] > 0
        pixels, left_out = pixels + facts.pixels, left_out + facts.left_out
    objects, counts, channels = np.concatenate(by_image), np.array([len(each) for each in by_image]), np.array(means)
    location = location.round(3)
    shown = gallery.choose([set(each["label"].tolist()) for each in by_image])
    first, further = ([gallery.draw_pair(samples[index], dataset) for index in places] for places in shown)
    return Statistics(
        name=dataset.name,
        task=dataset.task,
        generated=dataset.generated,
        departures=list(dataset.departures),
        splits={name: len(split) for name, split in dataset.splits.items()},
        split_note=_split_note(dataset),
        fingerprints={name: dataset.fingerprint(name) for name in dataset.splits},
        left_out=left_out,
        summary={"classes": len(dataset.classes)} | _summary(objects, counts, channels, location),
        classes=_class_counts(dataset, objects["label"], counts, class_images, class_pixels, pixels),
        images_by_objects=np.bincount(counts).tolist(),
        histograms=_histograms(objects, channels),
        location=location.tolist(),
        gallery=first,
        samples=further,
    )


def _split_note(dataset: Dataset) -> str:
    if dataset.drawn:
        return "the split was drawn by harness"
    return "test is the folder's validation split" if dataset.tests_on_val else ""


def _mean(values: np.ndarray, unit: float = 1) -> float | None:
    defined = values[~np.isnan(values)]
    return float(unit * defined.mean()) if len(defined) else None


def _summary(objects: np.ndarray, counts: np.ndarray, channels: np.ndarray, location: np.ndarray) -> Values:
    groups = {"images_over_3": counts > 3, "small": objects["size"] < SMALL, "large": objects["size"] > LARGE}
    middle = slice(GRID // 4, 3 * GRID // 4)
    return {
        "images": len(counts),
        "objects": len(objects),
        "most_objects": int(counts.max()),
        "mean_objects": _mean(counts),
        "images_empty": int((counts == 0).sum()),
        "images_from_3": int((counts >= 3).sum()),
        **{name: int(among.sum()) for name, among in groups.items()},
        **{f"{name}_percent": _mean(among, 100) for name, among in groups.items()},
        "mean_area": _mean(objects["area"]),
        "mean_area_percent": _mean(objects["size"]),
        **{name: _mean(objects[name]) for name in CONTRASTS},
        "centre_percent": float(100 * location[middle, middle].sum() / location.sum()) if location.any() else None,
        **{f"places_under_{count}_percent": _mean(location < count, 100) for count in (1000, 2000)},
        **{name: _mean(values) for name, values in zip(CHANNELS, channels.T, strict=True)},
    }


def _class_counts(
    dataset: Dataset, labels: np.ndarray, counts: np.ndarray, images: np.ndarray, pixels: np.ndarray, total: int
) -> list[ClassCount]:
    """`labels` has the class of each object, and `counts` how many of them each image has."""
    splits = np.repeat(np.repeat(list(dataset.splits), [len(split) for split in dataset.splits.values()]), counts)
    by_split = {name: np.bincount(labels[splits == name], minlength=len(images)) for name in dataset.splits}
    classes = []
    for label, name in enumerate(dataset.classes):
        background = dataset.task == "semantic" and label == 0
        its = {} if background else {split: int(found[label]) for split, found in by_split.items()}
        area, objects = int(pixels[label]), None if background else sum(its.values())
        classes.append(ClassCount(name, int(images[label]), area, 100 * area / total, objects, its))
    return classes


def _histograms(objects: np.ndarray, channels: np.ndarray) -> dict[str, Histogram]:
    def count(values: np.ndarray, edges: np.ndarray) -> Histogram:
        return Histogram(edges.round(6).tolist(), np.histogram(values[~np.isnan(values)], edges)[0].tolist())

    sizes = np.array([np.nextafter(edge, np.inf) if edge == LARGE else edge for edge in _SIZES])  # Large is above it.
    return {
        "size": count(objects["size"], sizes),
        **{name: count(objects[name], np.arange(21) / 20) for name in CONTRASTS},
        **{name: count(values, np.linspace(0, 256, 33)) for name, values in zip(CHANNELS, channels.T, strict=True)},
    }
