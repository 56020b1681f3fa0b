"""mIoU from one confusion matrix over a split."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import xxhash

from harness.data.images import resize_labels
from harness.data.listing import MASK_SUFFIXES, files_by_stem
from harness.data.masks import read_labels, read_truth, refuse_black_and_white
from harness.data.model import IGNORE, Dataset, Protocol, Sample, Split
from harness.errors import InputError, some
from harness.files import digest
from harness.recipe import Size
from harness.scoring.scores import Scores, as_given, mean_percent, ratio

Inspector = Callable[[np.ndarray, np.ndarray], None]
"""Is shown the true and the predicted labels of each image, at the headline's size, from several threads."""


@dataclass(frozen=True)
class Pixels:
    """The evidence of a semantic result."""

    classes: tuple[str, ...]
    truth: str
    """A digest of the labels."""
    protocols: tuple[str, ...]
    per_image: tuple[bool, ...]
    counts: np.ndarray
    """(protocols, 3, images, classes): pixels that are right, true and predicted. Merged classes leave zeros."""

    @property
    def images(self) -> int:
        return self.counts.shape[2]

    @property
    def protocol(self) -> str:
        return self.protocols[0]

    def _by_protocol(self) -> list[tuple[str, bool, np.ndarray]]:
        return list(zip(("mIoU", *self.protocols[1:]), self.per_image, self.counts, strict=True))

    def amounts(self) -> dict[str, np.ndarray]:
        """For each score, (images, classes): how much of the truth each image holds."""
        amounts = {name: true[:, 1:] > 0 if apart else true for name, apart, (_, true, _) in self._by_protocol()}
        return amounts | {"mAcc": self.counts[0, 1], "aAcc": self.counts[0, 1].sum(1, keepdims=True)}

    def by_class(self, copies: np.ndarray) -> dict[str, np.ndarray]:
        """For each score, (resamples, classes) shares from (resamples, images) counts. NaN where undefined."""
        weights, shares = copies.astype(np.float64), {}
        for name, apart, counts in self._by_protocol():
            if apart:
                shares[name] = ratio(weights @ np.nan_to_num(iou(*counts)), weights @ (counts[1] > 0))[:, 1:]
            else:
                shares[name] = iou(*(weights @ counts))
        right, true = weights @ self.counts[0, :2]
        overall = ratio(right.sum(1), true.sum(1))[:, None]
        return {"mIoU": shares.pop("mIoU"), "mAcc": ratio(right, true), "aAcc": overall, **shares}


def iou(right: np.ndarray, true: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    return ratio(right, true + predicted - right)


def margins(matrix: np.ndarray) -> np.ndarray:
    """The pixels that are right, true and predicted, from a confusion matrix."""
    return np.array([np.diag(matrix), matrix.sum(1), matrix.sum(0)])


def confusion(truth: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """(256, 256) pixel counts of two uint8 label images, with truth down the side."""
    pairs = ((truth.astype(np.uint16) << 8) | predicted).ravel()
    starts = np.flatnonzero(np.concatenate([[True], pairs[1:] != pairs[:-1]]))  # Labels come in long runs.
    counts = np.bincount(pairs[starts], weights=np.diff(starts, append=pairs.size), minlength=1 << 16)
    return counts.reshape(256, 256)


def _merged(matrix: np.ndarray, protocol: Protocol) -> np.ndarray:
    if not protocol.merge:
        return matrix
    into = np.eye(len(matrix), dtype=np.int64)[list(protocol.merge)]
    return into.T @ matrix @ into


def _image_digest(truth: np.ndarray) -> str:
    return xxhash.xxh3_64_hexdigest(truth.tobytes(), seed=truth.shape[1])


def masks_digest(dataset: Dataset, split: Split) -> str:
    return digest([_image_digest(read_truth(sample, dataset)) for sample in split.samples])


def _count_image(sample: Sample, path: Path, dataset: Dataset, inspect: Inspector | None) -> tuple[np.ndarray, str]:
    """(protocols, 3, classes) counts, and a digest of the truth."""
    truth, predicted = read_truth(sample, dataset), read_labels(path, dataset)
    native, given = Size(*truth.shape[::-1]), Size(*predicted.shape[::-1])
    sizes = [protocol.size or native for protocol in dataset.protocols]
    if given not in (allowed := dict.fromkeys([sizes[0], native])):
        raise InputError(f"{path} is {given}, but it must be {' or '.join(map(str, allowed))}. Predict at that size.")
    count, matrices = len(dataset.classes), {}
    labels = {size: (resize_labels(truth, size), resize_labels(predicted, size)) for size in set(sizes)}
    for size, both in labels.items():
        matrix = confusion(*both)
        if size == given and matrix[:count, IGNORE].any():
            raise InputError(f"{path} leaves labelled pixels at {IGNORE}. Predict a class for every pixel.")
        matrices[size] = matrix[:count, :count].astype(np.int64)
    if inspect:
        inspect(*labels[sizes[0]])
    counts = [margins(_merged(matrices[size], each)) for size, each in zip(sizes, dataset.protocols, strict=True)]
    return np.array(counts), _image_digest(truth)


def count_pixels(dataset: Dataset, split: Split, predictions: Path, inspect: Inspector | None = None) -> Pixels:
    """`predictions` is a folder with one label image for each sample, of the same name."""
    refuse_black_and_white(split, dataset)
    files = files_by_stem(predictions, MASK_SUFFIXES)
    if missing := [sample.name for sample in split.samples if sample.name not in files]:
        raise InputError(f"{predictions} has no prediction for {some(missing)}. Every image needs one.")
    if extra := sorted(files.keys() - {sample.name for sample in split.samples}):
        raise InputError(
            f"{predictions} has predictions without truth: {some(extra)}. Check the split, or remove them."
        )
    with ThreadPoolExecutor(min(8, os.cpu_count() or 1)) as pool:
        each = pool.map(lambda sample: _count_image(sample, files[sample.name], dataset, inspect), split.samples)
        counts, digests = zip(*each, strict=True)
    names, per_image = zip(*((each.name, each.per_image) for each in dataset.protocols), strict=True)
    return Pixels(dataset.classes, digest(digests), names, per_image, np.stack(counts, 2))


def semantic_scores(pixels: Pixels) -> Scores:
    shares = as_given(pixels)
    return Scores(
        {name: mean_percent(shares[name]) for name in ("mIoU", "mAcc", "aAcc")},
        {name: mean_percent(share) for name, share in zip(pixels.classes, shares["mIoU"], strict=True)},
        pixels.protocol,
        {name: mean_percent(shares[name]) for name in pixels.protocols[1:]},
    )
