"""What a run keeps for use on new images, when its data is no longer at hand."""

import math
import shutil
import tempfile
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from harness.data.images import image_size
from harness.data.masks import Colour, palette
from harness.data.model import Dataset, Split
from harness.errors import InputError
from harness.files import atomic, read_record, write_record
from harness.inference.threshold import Threshold, choose_threshold
from harness.recipe import Size
from harness.scoring.predictions import read_predictions

USAGE, ENHANCER = "usage.json", "enhancer.weights"
SAMPLED_IMAGES = 100
Write = Callable[[Path], None]


@dataclass(frozen=True)
class Usage:
    colours: list[Colour]
    image_size: Size | None = None
    """Of the median training image, by area."""
    threshold: Threshold | None = None


def training_sample(dataset: Dataset) -> Dataset:
    """With at most SAMPLED_IMAGES evenly spaced training images."""
    train = dataset.splits["train"]
    some = replace(train, samples=train.samples[:: math.ceil(len(train) / SAMPLED_IMAGES)])
    return replace(dataset, splits={**dataset.splits, "train": some})


def _median_size(split: Split) -> Size:
    sizes = sorted((each.size or image_size(each.image) for each in split.samples), key=math.prod)
    return sizes[len(sizes) // 2]


def record_usage(
    folder: Path, dataset: Dataset, predict_val: Write, enhancer: Path | None, predict_sample: Write | None = None
) -> None:
    """The final weights' predictions are asked for only if they are needed.

    `predict_val` writes those of the validation split, and `predict_sample` those of `training_sample`.
    """
    train, threshold = training_sample(dataset).splits["train"] if dataset.splits.get("train") else None, None
    validates = "val" in dataset.splits
    split, predict = (dataset.splits["val"], predict_val) if validates else (train, predict_sample)
    if dataset.task == "instance" and split and predict:
        with tempfile.TemporaryDirectory(prefix=".draft-", dir=folder) as scratch:
            predict(path := Path(scratch, "predictions.json"))
            threshold = choose_threshold(split, read_predictions(path))
        threshold = threshold and replace(threshold, source="validation" if validates else "training")
    if enhancer:
        with atomic(folder / ENHANCER) as draft:
            shutil.copyfile(enhancer, draft)
    size = _median_size(train) if train else None
    write_record(folder / USAGE, asdict(Usage(palette(dataset), size, threshold)))


def read_usage(folder: Path) -> Usage | None:
    """None for a run of a release that kept none."""
    try:
        record = read_record(folder / USAGE)
        return None if record is None else TypeAdapter(Usage).validate_python(record)
    except ValidationError:
        raise InputError(f"{folder / USAGE} is damaged. Copy the run again, or delete this file.") from None
