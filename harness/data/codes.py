"""Masks whose values or colours stand for classes through a table."""

import numpy as np
from PIL import Image

from harness.data.model import IGNORE

Table = tuple[tuple[int, int], ...]
ONE_CHANNEL = ("1", "L", "LA", "P", "I", "I;16")
TOLERANCE = 16
"""A colour within this of a class's, in every channel, is that class's."""


def colour_name(code: int) -> str:
    return f"#{code:06x}"


def channels(codes: np.ndarray) -> np.ndarray:
    """0xRRGGBB to (..., 3)."""
    return np.asarray(codes, np.int64)[..., None] >> [16, 8, 0] & 255


def colour_codes(image: Image.Image) -> np.ndarray:
    """(H, W) 0xRRGGBB."""
    packed = (image if image.mode == "RGB" else image.convert("RGB")).tobytes("raw", "BGRX")  # X is written as 0.
    return np.frombuffer(packed, "<u4").reshape(image.height, image.width)


def plain_values(image: Image.Image) -> np.ndarray | None:
    """(H, W) integers, from one channel or from three equal ones. None for colours."""
    if image.mode in ONE_CHANNEL:
        values = np.asarray(image.getchannel(0) if image.mode == "LA" else image)
        return values.astype(np.uint8) if image.mode == "1" else values
    codes = colour_codes(image)
    return (codes & 255).astype(np.uint8) if (codes == (codes & 255) * 0x010101).all() else None


def runs(codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The code and the length of each run. A mask has few, so work on them is quick."""
    flat = codes.ravel()
    starts = np.flatnonzero(np.concatenate([[True], flat[1:] != flat[:-1]]))
    return flat[starts], np.diff(starts, append=flat.size)


def solid(codes: np.ndarray) -> np.ndarray:
    """The codes that fill an area of 3x3 somewhere. Those that a smoothed edge leaves do not."""
    across = (codes[:, 1:-1] == codes[:, :-2]) & (codes[:, 1:-1] == codes[:, 2:])
    middle = codes[1:-1, 1:-1]
    inner = middle[across[:-2] & across[1:-1] & across[2:] & (middle == codes[:-2, 1:-1]) & (middle == codes[2:, 1:-1])]
    return np.unique(runs(inner)[0]) if inner.size else inner


def look_up(codes: np.ndarray, table: Table, colours: bool) -> tuple[np.ndarray, list[int]]:
    """(H, W) uint8 labels, and the codes that stand for nothing. Blends of colours at edges are unlabelled."""
    heads, lengths = runs(codes)
    used, where = np.unique(heads, return_inverse=True)
    keys, labels = np.array(table).T
    if colours:
        distances = np.array([np.abs(channels(used) - key).max(1) for key in channels(keys)], np.uint8)
    else:
        distances = keys[:, None] != used
    known = distances.min(0) <= (TOLERANCE if colours else 0)
    strange = used[~known]
    if colours and strange.size:
        strange = np.intersect1d(strange, solid(codes))
    classes = np.where(known, labels[distances.argmin(0)], IGNORE).astype(np.uint8)
    return np.repeat(classes[where], lengths).reshape(codes.shape), strange.tolist()
