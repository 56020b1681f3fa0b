"""An entry's predictions: one bzip2 file, which starts with a line that says what data they were made for."""

import bz2
import json
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from hotcoco import mask as rle
from PIL import Image

from harness.data.coco import to_rle
from harness.data.listing import MASK_SUFFIXES, files_by_stem
from harness.data.masks import read_labels
from harness.data.model import FOREGROUND, Dataset
from harness.errors import InputError
from harness.leaderboard import outlines
from harness.scoring.predictions import read_predictions

MAX_HEADER_BYTES = 4096
MAX_UNPACKED_BYTES = 1 << 30
MAX_PIXELS, MAX_SIDE = 1 << 26, (1 << 15) - 1
MAX_MASKS_AN_IMAGE = 3000
_MASK = struct.Struct(">IHHHd")
"""Before each mask: its image's place in the split, its width and height, and an object's class and score."""


def _label_images(dataset: Dataset, folder: Path) -> Iterator[bytes]:
    files = files_by_stem(folder, MASK_SUFFIXES)
    for index, sample in enumerate(dataset.splits["test"].samples):
        labels = read_labels(files[sample.name], dataset)
        (height, width), flat = labels.shape, labels.ravel()
        changes = np.flatnonzero(np.diff(flat, prepend=np.uint8(0)))
        yield _MASK.pack(index, width, height, 0, 0) + outlines.pack(changes, height, width, flat[changes])


def _objects(dataset: Dataset, path: Path) -> Iterator[bytes]:
    split = dataset.splits["test"]
    places = {str(sample.id): (index, sample.size) for index, sample in enumerate(split.samples) if sample.size}
    for each in read_predictions(path):
        index, size = places[str(each["image_id"])]
        label = 0 if dataset.classes == (FOREGROUND,) else split.category_ids.index(each["category_id"])
        ends, repeats = np.unique(
            np.cumsum(outlines.run_lengths(to_rle(each["segmentation"], size)["counts"])), return_counts=True
        )
        changes = ends[(repeats % 2 == 1) & (ends < size.width * size.height)]  # An empty run changes nothing.
        yield _MASK.pack(index, *size, label, each["score"]) + outlines.pack(changes, size.width, size.height)


def write_archive(path: Path, header: dict[str, Any], dataset: Dataset, predictions: Path) -> None:
    """Of prediction files that scoring has accepted. The header is a stream of its own, and so quick to read."""
    path.write_bytes(bz2.compress(json.dumps(header).encode() + b"\n"))
    with bz2.open(path, "ab") as file:
        file.writelines((_label_images if dataset.task == "semantic" else _objects)(dataset, predictions))


@contextmanager
def _opened(path: Path) -> Iterator[tuple[Any, bz2.BZ2File]]:
    with bz2.open(path) as file:
        try:
            yield json.loads(file.readline(MAX_HEADER_BYTES)), file
        except (OSError, EOFError, ValueError, RecursionError) as error:
            raise InputError(f"{path} is damaged ({error}). Submit the predictions again.") from None


def read_header(path: Path) -> Any:
    with _opened(path) as (header, _):
        return header


def _masks(file: bz2.BZ2File, dataset: Dataset) -> Iterator[tuple[int, int, int, int, float, np.ndarray, np.ndarray]]:
    """The fields of `_MASK`, then the runs and their values."""
    semantic, samples = dataset.task == "semantic", dataset.splits["test"].samples
    room = np.full(len(samples), 1 if semantic else MAX_MASKS_AN_IMAGE)

    def read(count: int) -> bytes:
        if file.tell() + count > MAX_UNPACKED_BYTES:
            raise ValueError(f"it unpacks past the limit of {MAX_UNPACKED_BYTES:,} bytes")
        if len(content := file.read(count)) < count:
            raise ValueError("it ends early")
        return content

    while file.peek(1):
        index, width, height, label, score = _MASK.unpack(read(_MASK.size))
        if index >= len(samples) or label >= len(dataset.classes) or not room[index]:
            raise ValueError("it has more images, classes or masks than the test set allows")
        if not 0 < width * height <= MAX_PIXELS or max(width, height) > MAX_SIDE:
            raise ValueError(f"a mask is {width}x{height}, and the limit is {MAX_PIXELS:,} pixels")
        room[index] -= 1
        lines, length = (height, width) if semantic else (width, height)
        yield index, width, height, label, score, *outlines.unpack(read, lines, length, semantic)


def extract(path: Path, dataset: Dataset, folder: Path) -> Path:
    """Writes the predictions into a folder as `harness score` reads them, and gives their path."""
    split = dataset.splits["test"]
    with _opened(path) as (_, file):
        if dataset.task == "semantic":
            for index, width, height, _, _, runs, values in _masks(file, dataset):
                labels = Image.fromarray(np.repeat(values, runs).reshape(height, width))
                labels.save(folder / f"{split.samples[index].name}.png", compress_level=1)
            return folder
        with (folder / "predictions.json").open("w", encoding="utf-8") as results:
            results.write("[")
            for count, (index, width, height, label, score, runs, _) in enumerate(_masks(file, dataset)):
                mask: Any = rle.frPyObjects({"size": [height, width], "counts": runs.tolist()}, height, width)
                shape = {"size": [height, width], "counts": mask["counts"].decode("ascii")}
                ids = {"image_id": split.samples[index].id, "category_id": split.category_ids[label]}
                results.write("," * bool(count) + json.dumps({**ids, "segmentation": shape, "score": score}))
            results.write("]")
        return folder / "predictions.json"
