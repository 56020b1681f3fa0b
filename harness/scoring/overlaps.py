"""From masks to numbers: the objects, the detections, and how much they overlap. No mask is kept."""

from dataclasses import dataclass
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np
import xxhash
from hotcoco import mask as rle

from harness.data.coco import object_rles, to_rle
from harness.data.findings import print_warning
from harness.data.model import FOREGROUND, Dataset, Split
from harness.errors import InputError
from harness.scoring.predictions import Prediction, read_pieces

MAX_DETECTIONS = 100
"""For each image and class."""
OBJECT = np.dtype([("image", "i4"), ("label", "i4"), ("area", "f8"), ("crowd", "?")])
DETECTION = np.dtype([("image", "i4"), ("label", "i4"), ("area", "f8"), ("score", "f8")])
PAIR = np.dtype([("detection", "i4"), ("object", "i4"), ("iou", "f8")])
Mask = dict[str, Any]


@dataclass(frozen=True)
class Overlaps:
    images: int
    classes: tuple[str, ...]
    truth: str
    """A digest of the labels."""
    objects: np.ndarray
    detections: np.ndarray
    """In COCO's order: by class, falling score, image and place in the file."""
    pairs: np.ndarray


def places(keys: np.ndarray) -> np.ndarray:
    """For each key, how many equal ones come before it."""
    order = np.argsort(keys, kind="stable")
    found = np.empty(len(keys), np.int64)
    found[order] = np.arange(len(keys)) - np.searchsorted(keys[order], keys[order])
    return found


def image_and_class(table: np.ndarray) -> np.ndarray:
    """One key for both."""
    return table["image"].astype(np.int64) << 32 | table["label"]


def _table(kind: np.dtype, *columns: Any) -> np.ndarray:
    table = np.empty(len(columns[0]), kind)
    for name, column in zip(kind.names or (), columns, strict=True):
        table[name] = column
    return table


def _digest(shapes: object, objects: np.ndarray, masks: list[Mask]) -> str:
    state = xxhash.xxh3_128(repr(shapes).encode() + objects.tobytes())
    for mask in masks:
        state.update(mask["counts"] if isinstance(mask["counts"], bytes) else mask["counts"].encode())
    return state.hexdigest()


class _Truth:
    def __init__(self, dataset: Dataset, split: Split, across_classes: bool) -> None:
        self.agnostic, self.samples = dataset.classes == (FOREGROUND,), split.samples
        self.numbers: dict[int | str, int] = {str(sample.id): n for n, sample in enumerate(split.samples)}
        self.numbers |= {sample.id: n for n, sample in enumerate(split.samples)}
        self.labels = {id: label for label, id in enumerate(split.category_ids)}
        self.shapes = [sample.size and (sample.size.height, sample.size.width) for sample in split.samples]
        masks = [mask for sample in split.samples for mask in object_rles(sample)]
        listed = [(number, each) for number, sample in enumerate(split.samples) for each in sample.objects]
        rows = [
            (number, each.label, rle.area(mask) if each.area is None else each.area, each.crowd)
            for (number, each), mask in zip(listed, masks, strict=True)
        ]
        self.objects = np.array(rows, OBJECT)
        self.digest = _digest(self.shapes, self.objects, masks)
        self.lines = 0
        """How many predicted polygons have no area."""
        self._keys = itemgetter("image") if across_classes else image_and_class  # Equal for those that are compared.
        self.order = np.argsort(self._keys(self.objects), kind="stable")  # The next three are in this order.
        self.keys, self.crowds = self._keys(self.objects)[self.order], self.objects["crowd"][self.order].tolist()
        self.masks = [masks[index] for index in self.order]

    def fault(self, each: Prediction) -> str | None:
        if (number := self.numbers.get(str(each["image_id"]))) is None:
            return f"the truth has no image {each['image_id']}"
        if not self.agnostic and each.get("category_id") not in self.labels:
            return f"the truth has no category {each.get('category_id')}, only {sorted(self.labels)}"
        try:
            self._mask(each["segmentation"], number)
        except ValueError as error:
            return str(error)
        return None

    def _mask(self, segmentation: Any, number: int) -> Mask:
        size = self.samples[number].size
        assert size
        self.lines += sum(len(polygon) < 6 for polygon in segmentation) if isinstance(segmentation, list) else 0
        return to_rle(segmentation, size)

    def detections(self, piece: list[Prediction]) -> tuple[np.ndarray, list[Mask]]:
        """Raises KeyError or ValueError where one of them has a `fault`. Sizes go by the mask, never by a `bbox`."""
        numbers, shapes = self.numbers, self.shapes
        images = [numbers[id if id in numbers else str(id)] for id in map(itemgetter("image_id"), piece)]
        labels = 0 if self.agnostic else [self.labels[each["category_id"]] for each in piece]
        given: list[Any] = [each["segmentation"] for each in piece]
        masks = [
            mask
            if type(mask) is dict and mask["size"] == shapes[image] and type(mask["counts"]) is str and mask["counts"]
            else self._mask(mask, image)
            for mask, image in zip(given, images, strict=True)
        ]
        return _table(DETECTION, images, labels, rle.area(masks), [each["score"] for each in piece]), masks

    def pairs(self, detections: np.ndarray, masks: list[Mask], least: float) -> np.ndarray:
        """Each detection with each object of its key."""
        keys = self._keys(detections)
        first, last = (np.searchsorted(self.keys, keys, side) for side in ("left", "right"))
        order = np.flatnonzero(last > first)
        order = order[np.argsort(keys[order], kind="stable")]
        first, last, masks = first[order], last[order], [masks[index] for index in order.tolist()]
        starts = np.flatnonzero(np.diff(first, prepend=-1))
        groups = np.stack([starts, np.append(starts, len(order))[1:], first[starts], last[starts]], 1).tolist()
        ious = [rle.iou(masks[a:b], self.masks[c:d], self.crowds[c:d]).ravel() for a, b, c, d in groups]
        counts = last - first
        objects = np.arange(counts.sum()) + np.repeat(last - counts.cumsum(), counts)
        pairs = _table(PAIR, np.repeat(order, counts), self.order[objects], np.concatenate([[], *ious]))
        return pairs[pairs["iou"] >= least]


def objects_digest(dataset: Dataset, split: Split) -> str:
    return _Truth(dataset, split, False).digest


def find_overlaps(dataset: Dataset, split: Split, path: Path, least: float = 0.5, across: bool = False) -> Overlaps:
    """Pairs have an IoU of `least` or more. They are of one class, unless `across` is set."""
    truth, count = _Truth(dataset, split, across), 0
    tables, pairings = [np.zeros(0, DETECTION)], [np.zeros(0, PAIR)]
    for piece in read_pieces(path):
        try:
            table, masks = truth.detections(piece)
        except (KeyError, ValueError):
            index, fault = next((i, fault) for i, each in enumerate(piece, count) if (fault := truth.fault(each)))
            raise InputError(f"{path}: prediction {index}: {fault}. Check that both files are of one split.") from None
        tables.append(table)
        pairings.append(truth.pairs(table, masks, least))
        pairings[-1]["detection"] += count
        count += len(piece)
    if len(tables) == 1:
        print_warning(f"{path} is blank, so it scores as a result without detections.")
    if truth.lines:
        print_warning(f"{path} has polygons of fewer than three points ({truth.lines:,}). They cover no pixels.")
    detections, pairs = np.concatenate(tables), np.concatenate(pairings)
    order = np.lexsort((detections["image"], -detections["score"], detections["label"]))
    order = order[places(image_and_class(detections)[order]) < MAX_DETECTIONS]
    moved = np.full(count, -1)
    moved[order] = np.arange(len(order))
    pairs["detection"] = moved[pairs["detection"]]
    pairs = pairs[pairs["detection"] >= 0]
    return Overlaps(len(split), dataset.classes, truth.digest, truth.objects, detections[order], pairs)
