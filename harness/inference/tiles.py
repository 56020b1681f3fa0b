"""Cutting a large image into overlapping tiles, and blending the tiles' class probabilities."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

import numpy as np
from pydantic import TypeAdapter, ValidationError

from harness.errors import InputError
from harness.inference.prediction import Box
from harness.recipe import Size, SizeSetting
from harness.settings import explain

Tiling = Literal["auto", "off"] | Size
OVERLAP = 0.25
ORDINARY_PIXELS = 4096 * 2304
"""Up to a frame of 4K video, an image is taken to show what a training image shows, only sharper."""
LARGER = 4


def parse_size(value: object, name: str) -> Size:
    try:
        return TypeAdapter(SizeSetting).validate_python(
            "x".join(map(str, value)) if isinstance(value, tuple) else value
        )
    except ValidationError as error:
        raise InputError(f"{name} cannot be {value!r}: {explain(error.errors()[0])}.") from None


def parse_tiling(tile: object, overlap: float) -> Tiling:
    if not 0.05 <= overlap <= 0.5:
        raise InputError(f"overlap cannot be {overlap}: give a share of the tile from 0.05 to 0.5.")
    return "auto" if tile == "auto" else "off" if tile == "off" else parse_size(tile, "tile, unless auto or off,")


@dataclass(frozen=True)
class Tile:
    box: Box
    core: Box
    """Cores meet in the middle of each overlap, so every pixel is in just one."""


def _spans(length: int, side: int, overlap: float) -> list[tuple[int, int, int, int]]:
    """Evenly spread along one axis: the start and end of each tile, and those of its core."""
    side = min(side, length)
    gaps = math.ceil((length - side) / (side - math.ceil(side * overlap))) if length > side else 0
    starts = [index * (length - side) // max(gaps, 1) for index in range(gaps + 1)]
    seams = [0, *((start + side + following) // 2 for start, following in pairwise(starts)), length]
    return [(start, start + side, *core) for start, core in zip(starts, pairwise(seams), strict=True)]


def lay_tiles(image: Size, tiling: Tiling, overlap: float, trained_on: Size) -> list[list[Tile]]:
    """By row. `auto` cuts a large image into tiles like the training images, so that objects keep their scale."""
    large = math.prod(image) > max(ORDINARY_PIXELS, LARGER * math.prod(trained_on))
    size = tiling if isinstance(tiling, Size) else trained_on if tiling == "auto" and large else image
    columns = _spans(image.width, size.width, overlap)
    return [
        [Tile(Box(x1, y1, x2, y2), Box(core_x1, core_y1, core_x2, core_y2)) for x1, x2, core_x1, core_x2 in columns]
        for y1, y2, core_y1, core_y2 in _spans(image.height, size.height, overlap)
    ]


def _tent(length: int) -> np.ndarray:
    rising = np.arange(1, length + 1, dtype=np.float32)
    return np.minimum(rising, rising[::-1])


def blend_labels(rows: list[list[Tile]], classes: int, probabilities: Callable[[Box], np.ndarray]) -> np.ndarray:
    """(H, W) uint8 from each tile's (h, w, K) probabilities, which weigh less towards its edges.

    Only the strips that later tiles overlap are held, and never the probabilities of the whole image.
    """
    last = rows[-1][-1].box
    labels = np.empty((last.bottom, last.right), np.uint8)
    weights = np.outer(_tent(last.size.height), _tent(last.size.width))[..., None]
    above = np.zeros((0, last.right, classes), np.float32)
    for row, next_top in zip(rows, [*(row[0].box.top for row in rows[1:]), last.bottom], strict=True):
        below = np.empty((row[0].box.bottom - next_top, last.right, classes), np.float32)
        beside = np.zeros((last.size.height, 0, classes), np.float32)
        for tile, next_left in zip(row, [*(tile.box.left for tile in row[1:]), last.right], strict=True):
            box, total = tile.box, probabilities(tile.box) * weights
            total[:, : beside.shape[1]] += beside
            total, beside = np.split(total, [next_left - box.left], axis=1)
            total[: len(above)] += above[:, box.left : next_left]
            total, below[:, box.left : next_left] = np.split(total, [next_top - box.top])
            labels[box.top : next_top, box.left : next_left] = total.argmax(2)
        above = below
    return labels
