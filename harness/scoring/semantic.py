"""mIoU from one confusion matrix over a split."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from harness.data.images import resize_labels
from harness.data.layouts import MASK_SUFFIXES, files_by_stem
from harness.data.masks import read_labels, read_truth, refuse_black_and_white
from harness.data.model import IGNORE, Dataset, Protocol, Sample, Split
from harness.errors import InputError, some
from harness.recipe import Size
from harness.scoring.scores import Scores, mean_percent


def confusion(truth: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """(256, 256) pixel counts of two uint8 label images, with truth down the side."""
    pairs = ((truth.astype(np.uint16) << 8) | predicted).ravel()
    starts = np.flatnonzero(np.concatenate([[True], pairs[1:] != pairs[:-1]]))  # Labels come in long runs.
    counts = np.bincount(pairs[starts], weights=np.diff(starts, append=pairs.size), minlength=1 << 16)
    return counts.reshape(256, 256)


def _image_matrices(sample: Sample, path: Path, dataset: Dataset) -> list[np.ndarray]:
    """One for each protocol."""
    truth, predicted = read_truth(sample, dataset), read_labels(path, dataset)
    native, given = Size(*truth.shape[::-1]), Size(*predicted.shape[::-1])
    allowed = dict.fromkeys([dataset.protocols[0].size or native, native])
    if given not in allowed:
        raise InputError(f"{path} is {given}, but it must be {' or '.join(map(str, allowed))}. Predict at that size.")
    count, by_size = len(dataset.classes), {}
    for size in {protocol.size or native for protocol in dataset.protocols}:
        matrix = confusion(resize_labels(truth, size), resize_labels(predicted, size))
        if size == given and matrix[:count, IGNORE].any():
            raise InputError(f"{path} leaves labelled pixels at {IGNORE}. Predict a class for every pixel.")
        by_size[size] = matrix[:count, :count].astype(np.int64)
    return [by_size[protocol.size or native] for protocol in dataset.protocols]


def _ratio(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    return np.divide(part, whole, out=np.full(np.shape(part), np.nan), where=whole > 0)


def _iou(matrices: np.ndarray) -> np.ndarray:
    hits = np.diagonal(matrices, axis1=-2, axis2=-1)
    return _ratio(hits, matrices.sum(-1) + matrices.sum(-2) - hits)


def _mean_iou(matrices: np.ndarray, protocol: Protocol) -> float | None:
    """From (images, K, K) counts."""
    if protocol.merge:
        into = np.eye(max(protocol.merge) + 1, dtype=np.int64)[list(protocol.merge)]
        matrices = into.T @ matrices @ into
    if not protocol.per_image:
        return mean_percent(_iou(matrices.sum(0)))
    present = matrices.sum(-1) > 0
    return mean_percent(_ratio(np.where(present, _iou(matrices), 0).sum(0), present.sum(0))[1:])


def score_masks(dataset: Dataset, split: Split, predictions: Path) -> Scores:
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
        per_image = pool.map(lambda sample: _image_matrices(sample, files[sample.name], dataset), split.samples)
        if any(protocol.per_image for protocol in dataset.protocols):
            matrices = np.array(list(per_image)).swapaxes(0, 1)
        else:
            matrices = np.asarray(sum(np.array(each) for each in per_image))[:, None]
    total = matrices[0].sum(0)
    main, *others = dataset.protocols
    return Scores(
        {
            "mIoU": _mean_iou(matrices[0], main),
            "mAcc": mean_percent(_ratio(np.diag(total), total.sum(1))),
            "aAcc": mean_percent(_ratio(np.trace(total), total.sum())),
        },
        {name: mean_percent(iou) for name, iou in zip(dataset.classes, _iou(total), strict=True)},
        main.name,
        {protocol.name: _mean_iou(each, protocol) for protocol, each in zip(others, matrices[1:], strict=True)},
    )
