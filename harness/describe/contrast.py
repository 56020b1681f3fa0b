"""How much an object's colours differ from those around it."""

import numpy as np

BINS = 512
"""Of the joint RGB histogram: 8 levels a channel."""
REACH = 2
"""A boundary patch is 5x5."""
_ABSENT = 2 * BINS
_PATCHES_AT_ONCE = 16_384


def colour_bins(image: np.ndarray) -> np.ndarray:
    """(H, W) int16: the bin of each pixel of an (H, W, 3) uint8 image."""
    levels = image >> 5
    return (levels[..., 0].astype(np.int16) << 6) | (levels[..., 1] << 3) | levels[..., 2]


def histogram(bins: np.ndarray, where: np.ndarray) -> np.ndarray:
    return np.bincount(bins[where], minlength=BINS)


def _distance(coefficient: np.ndarray) -> np.ndarray:
    return np.sqrt(np.maximum(0, 1 - coefficient))


def bhattacharyya(first: np.ndarray, second: np.ndarray) -> float | None:
    """Between two histograms of counts, in the bounded form: 0 for equal shares, 1 for no overlap."""
    totals = float(first.sum()) * float(second.sum())
    return float(_distance(np.sqrt(first.astype(float) * second / totals).sum())) if totals else None


def local_contrast(bins: np.ndarray, inside: np.ndarray, labelled: np.ndarray) -> float | None:
    """The mean over boundary pixels of the distance between the two sides of the patch around each.

    The arrays are one window, which holds the object and REACH pixels around it where the image has them.
    """
    keys = np.pad(np.where(labelled | inside, 2 * bins + inside, _ABSENT), REACH, constant_values=_ABSENT)
    outside = np.pad(labelled & ~inside, 1)
    touches = outside[:-2, 1:-1] | outside[2:, 1:-1] | outside[1:-1, :-2] | outside[1:-1, 2:]
    rows, columns = np.divmod(np.flatnonzero(inside & touches), inside.shape[1])
    if not len(rows):
        return None
    side = np.arange(2 * REACH + 1)
    corners, offsets = rows * keys.shape[1] + columns, (side[:, None] * keys.shape[1] + side).ravel()
    batches = np.array_split(corners, -(-len(corners) // _PATCHES_AT_ONCE))
    return float(sum(_patch_distances(keys.take(each[:, None] + offsets)).sum() for each in batches) / len(corners))


def _patch_distances(patches: np.ndarray) -> np.ndarray:
    """Each row holds 2 x bin for its pixels outside the object, and one more for those inside.

    Sorting puts the two sides of a bin next to each other, so no histogram of 512 bins is built for 25 pixels.
    """
    count, span = len(patches), _ABSENT + 2
    keys = (np.sort(patches.astype(np.int32), axis=1) + span * np.arange(count, dtype=np.int32)[:, None]).ravel()
    starts = np.flatnonzero(np.concatenate([[True], keys[1:] != keys[:-1]]))
    values, lengths = keys[starts], np.diff(starts, append=len(keys))
    shared = np.flatnonzero(values[1:] == values[:-1] ^ 1)
    overlap = np.bincount(values[shared] // span, np.sqrt(lengths[shared] * lengths[shared + 1]), count)
    within = (patches & 1).sum(axis=1)
    return _distance(overlap / np.sqrt(within * ((patches != _ABSENT).sum(axis=1) - within)))
