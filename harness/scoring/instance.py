"""COCO mask AP."""

from pathlib import Path
from typing import Any, NotRequired

import numpy as np
from hotcoco import COCO, COCOeval
from hotcoco import mask as rle
from typing_extensions import TypedDict

from harness.data.coco import Finite, Id, Segmentation, object_rles, read_json, to_rle
from harness.data.model import FOREGROUND, Dataset, Split
from harness.errors import InputError
from harness.scoring.scores import Scores, mean_percent


class Prediction(TypedDict):
    image_id: Id
    category_id: NotRequired[int]
    segmentation: Segmentation
    score: Finite


def read_predictions(path: Path) -> list[Prediction]:
    return read_json(path, list[Prediction], "a JSON list of image_id, category_id, segmentation and score")


def _truth(split: Split, classes: int) -> COCO:
    """Images, classes and annotations are numbered from 1, whatever their ids were."""
    images = []
    annotations: list[dict[str, Any]] = []
    for number, sample in enumerate(split.samples, 1):
        assert sample.size
        images.append({"id": number, **sample.size._asdict()})
        for each, mask in zip(sample.objects, object_rles(sample), strict=True):
            area = rle.area(mask) if each.area is None else each.area
            ids = {"id": len(annotations) + 1, "image_id": number, "category_id": each.label + 1}
            annotations.append({**ids, "segmentation": mask, "area": area, "iscrowd": int(each.crowd)})
    categories = [{"id": label, "name": str(label)} for label in range(1, classes + 1)]
    return COCO({"images": images, "annotations": annotations, "categories": categories})


def _results(path: Path, split: Split, agnostic: bool) -> list[dict[str, Any]]:
    """Checked, numbered as the truth is, and without `bbox`, which would decide the size buckets."""
    images = {str(sample.id): (number, sample.size) for number, sample in enumerate(split.samples, 1) if sample.size}
    labels = {id: label for label, id in enumerate(split.category_ids, 1)}
    results = []
    for index, each in enumerate(read_predictions(path)):
        try:
            if str(each["image_id"]) not in images:
                raise ValueError(f"the truth has no image {each['image_id']}")
            if not agnostic and each.get("category_id") not in labels:
                raise ValueError(f"the truth has no category {each.get('category_id')}, only {sorted(labels)}")
            number, size = images[str(each["image_id"])]
            mask = to_rle(each["segmentation"], size)
        except ValueError as error:
            raise InputError(f"{path}: prediction {index}: {error}. Check that both files are of one split.") from None
        label = 1 if agnostic else labels[each["category_id"]]
        results.append({"image_id": number, "category_id": label, "segmentation": mask, "score": each["score"]})
    return results


def score_instances(dataset: Dataset, split: Split, predictions: Path) -> Scores:
    """`predictions` is a COCO results file."""
    agnostic = dataset.classes == (FOREGROUND,)
    truth = _truth(split, len(dataset.classes))
    evaluation = COCOeval(truth, truth.load_res(_results(predictions, split, agnostic)), "segm")
    evaluation.evaluate()
    evaluation.accumulate()
    assert evaluation.eval
    precision = np.asarray(evaluation.eval["precision"])[..., -1]  # (IoU, recall, class, size) at 100 detections.
    precision = np.where(precision < 0, np.nan, precision)
    every_size = precision[..., 0]
    parts = {"mAP": every_size, "AP50": every_size[0], "AP75": every_size[5]}
    parts |= {name: precision[..., size] for size, name in enumerate(("APs", "APm", "APl"), 1)}
    return Scores(
        {name: mean_percent(part) for name, part in parts.items()},
        {name: mean_percent(every_size[..., label]) for label, name in enumerate(dataset.classes)},
        f"COCO mask AP, {'class-agnostic' if agnostic else 'multi-class'}",
    )
