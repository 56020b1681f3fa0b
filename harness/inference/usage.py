"""What a run keeps for use on new images, when its data is no longer at hand."""

import shutil
import tempfile
from collections.abc import Callable
from dataclasses import asdict, dataclass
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
MEASURED_IMAGES = 100


@dataclass(frozen=True)
class Usage:
    colours: list[Colour]
    image_size: Size | None = None
    """Of the median training image, by area."""
    threshold: Threshold | None = None


def _median_size(split: Split) -> Size:
    samples = split.samples[:: max(1, len(split) // MEASURED_IMAGES)]
    sizes = sorted((each.size or image_size(each.image) for each in samples), key=lambda size: size[0] * size[1])
    return sizes[len(sizes) // 2]


def record_usage(folder: Path, dataset: Dataset, predict_val: Callable[[Path], None], enhancer: Path | None) -> None:
    """`predict_val` writes the final weights' predictions for the validation split, and is called only if needed."""
    threshold = None
    if dataset.task == "instance" and "val" in dataset.splits:
        with tempfile.TemporaryDirectory(prefix=".draft-", dir=folder) as scratch:
            predict_val(path := Path(scratch, "predictions.json"))
            threshold = choose_threshold(dataset.splits["val"], read_predictions(path))
    if enhancer:
        with atomic(folder / ENHANCER) as draft:
            shutil.copyfile(enhancer, draft)
    size = _median_size(train) if (train := dataset.splits.get("train")) else None
    write_record(folder / USAGE, asdict(Usage(palette(dataset), size, threshold)))


def read_usage(folder: Path) -> Usage | None:
    """None for a run of a release that kept none."""
    try:
        record = read_record(folder / USAGE)
        return None if record is None else TypeAdapter(Usage).validate_python(record)
    except ValidationError:
        raise InputError(f"{folder / USAGE} is damaged. Copy the run again, or delete this file.") from None
