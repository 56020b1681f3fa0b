"""A mask as the places where its value changes, each told by how far it has moved since the line before.

Outlines move by a pixel or two from line to line, so these numbers compress far better than run lengths or a PNG.
"""

from collections.abc import Callable

import numpy as np

Read = Callable[[int], bytes]
"""Gives exactly that many bytes."""
_ESCAPE = 255


def _numbers_to_bytes(numbers: np.ndarray) -> bytes:
    """One byte each, as 0, -1, 1, -2 and so on. Those too large for a byte follow in full."""
    folded = np.where(numbers < 0, -2 * numbers - 1, 2 * numbers)
    return np.minimum(folded, _ESCAPE).astype("u1").tobytes() + folded[folded >= _ESCAPE].astype(">u2").tobytes()


def _read_numbers(read: Read, count: int) -> np.ndarray:
    folded = np.frombuffer(read(count), "u1").astype(np.int64)
    large = folded == _ESCAPE
    folded[large] = np.frombuffer(read(2 * int(large.sum())), ">u2")
    return (folded >> 1) ^ -(folded & 1)


def _layout(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """For each change: its line, its place in the line, and whether the line before has as many changes.

    Last comes the order that follows each outline down the lines.
    """
    line = np.repeat(np.arange(len(counts)), counts)
    place = np.arange(len(line)) - (np.cumsum(counts) - counts)[line]
    return line, place, (np.diff(counts, prepend=0) == 0)[line], np.argsort(place, kind="stable")


def _restarted_sums(steps: np.ndarray, restarts: np.ndarray) -> np.ndarray:
    sums = np.cumsum(steps)
    return sums - (sums - steps)[restarts][np.cumsum(restarts) - 1]


def pack(changes: np.ndarray, lines: int, length: int, values: np.ndarray | None = None) -> bytes:
    """`changes` are ascending positions in `lines` lines of `length` pixels; `values` (uint8) start there."""
    counts, along = np.bincount(changes // length, minlength=lines), changes % length
    line, place, follows, order = _layout(counts)
    before = np.arange(len(along)) - np.where(follows, counts[line], 1)
    steps = along - np.where(follows | (place > 0), along[before], 0)
    labels = b"" if values is None else values[order].tobytes()
    return _numbers_to_bytes(np.diff(counts, prepend=0)) + _numbers_to_bytes(steps[order]) + labels


def unpack(read: Read, lines: int, length: int, labelled: bool) -> tuple[np.ndarray, np.ndarray]:
    """The length of each run, starting with a run of zeros, and its value. Raises ValueError for damage."""
    counts = np.cumsum(_read_numbers(read, lines))
    if counts.min() < 0 or counts.max() > length:
        raise ValueError("a line has an impossible number of changes")
    ordered = _read_numbers(read, int(counts.sum()))
    line, place, follows, order = _layout(counts)
    along = np.empty_like(ordered)
    along[order] = ordered
    along[~follows] = _restarted_sums(along[~follows], place[~follows] == 0)
    along[order] = _restarted_sums(along[order], ~follows[order])
    runs = np.diff(line * length + along, prepend=0, append=lines * length)
    if runs.min() < 0:
        raise ValueError("a mask's changes are out of order")
    values = (np.arange(len(runs)) % 2).astype(np.uint8)
    if labelled:
        values[1 + order] = np.frombuffer(read(len(order)), "u1")
    return runs, values


def run_lengths(counts: str | bytes) -> np.ndarray:
    """Of COCO's compressed RLE: signed numbers of five bits a character, each added to the run two before it."""
    codes = np.frombuffer(counts.encode() if isinstance(counts, str) else counts, "u1").astype(np.int64) - 48
    ends = np.flatnonzero((codes & 32) == 0)
    starts = np.concatenate([[0], ends[:-1] + 1])
    shifts = 5 * (np.arange(len(codes)) - np.repeat(starts, ends - starts + 1))
    runs = np.add.reduceat((codes & 31) << shifts, starts) - ((codes[ends] & 16) << (shifts[ends] + 1))
    runs[1::2], runs[2::2] = np.cumsum(runs[1::2]), np.cumsum(runs[2::2])
    return runs
