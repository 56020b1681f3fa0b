"""A dataset's splits as files that OpenMMLab reads just as the harness does."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from hotcoco import mask as rle
from PIL import Image

from harness.data.coco import object_rles
from harness.data.images import opened, read_image
from harness.data.masks import palette, read_truth
from harness.data.model import Dataset, Sample
from harness.progress import Update


def write_image(pixels: np.ndarray, path: Path) -> Path:
    Image.fromarray(pixels).save(path, format="PNG", compress_level=1)
    return path


def _place_image(sample: Sample, folder: Path, number: int) -> Path:
    """A link where every decoder gives the same pixels, and otherwise a copy that is upright and in 8-bit RGB."""
    path = folder / f"{number:07}.image"
    with opened(sample.image) as image:
        plain = image.format in ("JPEG", "PNG") and image.mode == "RGB" and image.getexif().get(0x0112, 1) == 1
    if not plain:
        return write_image(read_image(sample.image), path)
    path.symlink_to(sample.image.absolute())
    return path


def _annotations(sample: Sample, number: int) -> list[dict[str, Any]]:
    annotations = []
    for each, mask in zip(sample.objects, object_rles(sample), strict=True):
        counts = mask["counts"].decode("ascii") if isinstance(mask["counts"], bytes) else mask["counts"]
        ids = {"image_id": number, "category_id": each.label + 1, "iscrowd": int(each.crowd)}
        extent = {"bbox": np.asarray(rle.toBbox(mask)).tolist(), "area": int(rle.area(mask))}
        annotations.append({**ids, **extent, "segmentation": {"size": list(mask["size"]), "counts": counts}})
    return annotations


def write_training(dataset: Dataset, folder: Path, update: Update) -> None:
    """`images/`, and `masks/` of class indices or a COCO file `objects.json`."""
    for name in ("images", "masks"):
        (folder / name).mkdir(parents=True)
    images, annotations = [], []
    for number, sample in enumerate(dataset.splits["train"].samples, 1):
        path = _place_image(sample, folder / "images", number)
        if dataset.task == "semantic":
            write_image(read_truth(sample, dataset), folder / "masks" / f"{path.stem}.png")
        else:
            assert sample.size
            images.append({"id": number, "file_name": path.name, **sample.size._asdict()})
            annotations += _annotations(sample, number)
        update(number, "")
    coco = {
        "images": images,
        "annotations": [{**each, "id": number} for number, each in enumerate(annotations, 1)],
        "categories": [{"id": number, "name": name} for number, name in enumerate(dataset.classes, 1)],
    }
    (folder / "objects.json").write_text(json.dumps(coco), encoding="utf-8")


def to_predict(dataset: Dataset, split: str, folder: Path, outputs: Sequence[str], batch: int) -> dict[str, Any]:
    """The split's images, and nothing of its labels. `outputs` has the class of each of the model's."""
    folder.mkdir()
    samples = [
        {"name": sample.name, "id": sample.id, "image": _place_image(sample, folder, number)}
        for number, sample in enumerate(dataset.splits[split].samples)
    ]
    labels = [dataset.classes.index(name) for name in outputs]
    if dataset.task == "instance":
        ids = [dataset.splits[split].category_ids[label] for label in labels]
        return {"samples": samples, "batch": batch, "labels": ids, "size": None, "palette": None}
    colours = [channel for colour in palette(dataset) for channel in colour]
    return {"samples": samples, "batch": batch, "labels": labels, "size": dataset.protocols[0].size, "palette": colours}
