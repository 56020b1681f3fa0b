"""Small pictures of truth and predictions over a few test images, for the report."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from harness.data.coco import decode, object_rles, to_rle
from harness.data.images import read_image, resize_labels
from harness.data.masks import Colour, distinct_colours, palette, read_labels, read_truth
from harness.data.model import IGNORE, Dataset, Sample
from harness.files import atomic
from harness.recipe import Size
from harness.scoring.instance import Prediction, read_predictions

COUNT, LONGER_SIDE = 6, 320
KINDS = ("image", "truth", "prediction")
SHOWN_SHARE = 0.5
"""A detection is drawn if it has this share of the best score in its image."""
MOST_SHOWN = 20
Regions = list[tuple[int, np.ndarray]]
"""A class and a uint8 mask of any size for each."""


def example_file(folder: Path, index: int, kind: str) -> Path:
    return folder / "examples" / f"{index}-{kind}.jpg"


def _overlay(image: np.ndarray, regions: Regions, colours: Sequence[Colour]) -> np.ndarray:
    canvas = image.astype(np.float32)
    for label, mask in sorted(regions, key=lambda region: -np.count_nonzero(region[1])):  # Small ones stay visible.
        inside = resize_labels(mask, Size(image.shape[1], image.shape[0])) > 0
        around = np.pad(inside, 1, mode="edge")
        core = inside & around[:-2, 1:-1] & around[2:, 1:-1] & around[1:-1, :-2] & around[1:-1, 2:]
        canvas[core] = 0.55 * image[core] + 0.45 * np.array(colours[label])
        canvas[inside & ~core] = 0.35 * 255 + 0.65 * np.array(colours[label])
    return canvas.astype(np.uint8)


def _class_regions(labels: np.ndarray) -> Regions:
    """Class 0, the background, stays unpainted."""
    return [(label, (labels == label).view(np.uint8)) for label in np.unique(labels) if label not in (0, IGNORE)]


def _object_regions(sample: Sample, results: list[Prediction], ids: tuple[int, ...]) -> tuple[Regions, Regions]:
    assert sample.size
    found = sorted(
        (each for each in results if str(each["image_id"]) == str(sample.id)), key=lambda each: -each["score"]
    )
    shown = [each for each in found[:MOST_SHOWN] if each["score"] >= SHOWN_SHARE * found[0]["score"]]
    return (
        [(each.label, decode(mask)) for each, mask in zip(sample.objects, object_rles(sample), strict=True)],
        [(ids.index(each["category_id"]), decode(to_rle(each["segmentation"], sample.size))) for each in shown],
    )


def draw_examples(dataset: Dataset, predictions: Path) -> list[str]:
    """Evenly spaced over the test split, so that no method's best cases are picked. Gives the images' names."""
    split, colours = dataset.splits["test"], palette(dataset)
    samples = [split.samples[index] for index in np.unique(((np.arange(COUNT) + 0.5) * len(split) / COUNT).astype(int))]
    results = read_predictions(predictions) if dataset.task == "instance" else []
    for index, sample in enumerate(samples):
        picture = Image.fromarray(read_image(sample.image))
        picture.thumbnail((LONGER_SIDE, LONGER_SIDE))
        image = np.asarray(picture)
        if dataset.task == "semantic":
            truth = _class_regions(read_truth(sample, dataset))
            predicted = _class_regions(read_labels(predictions / f"{sample.name}.png", dataset))
        else:
            truth, predicted = _object_regions(sample, results, split.category_ids)
            if len(dataset.classes) == 1:  # Colour then tells objects apart.
                truth, predicted = ([(n, mask) for n, (_, mask) in enumerate(each)] for each in (truth, predicted))
                colours = distinct_colours(max(len(truth), len(predicted)))
        for kind, regions in zip(KINDS, ([], truth, predicted), strict=True):
            with atomic(example_file(predictions.parent, index, kind)) as draft:
                Image.fromarray(_overlay(image, regions, colours)).save(draft, quality=82)
    return [sample.name for sample in samples]
