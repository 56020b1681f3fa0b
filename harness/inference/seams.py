"""Joining what overlapping tiles saw of the same objects.

Two tiles are compared only on the part of the image that both see, where an object looks alike to both, whatever
their edges cut off.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import reduce
from operator import or_

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from harness.inference.prediction import Box, Instance
from harness.inference.tiles import Tile

SAME_IOU = 0.5
PART_SHARE = 0.7
"""A piece that a tile's edge cuts belongs to an object of its class that covers this much of it."""
EDGE_SHARE = 0.02
"""Of a tile's side. Masks seldom reach its very edge."""


@dataclass(eq=False)
class _Piece:
    tile: Tile
    seen: Instance
    matched: set[Tile] = field(default_factory=set)
    """The other tiles in which it has found itself."""

    def area_in(self, region: Box) -> int:
        part = self.seen.box & region
        return int(np.count_nonzero(self.seen.mask[part.within(self.seen.box)])) if part else 0

    def cut_towards(self, other: Tile) -> bool:
        """Whether it reaches an edge of its tile that the other tile sees across."""
        own, box, beyond = self.tile.box, self.seen.box, other.box
        across, down = (max(2, EDGE_SHARE * side) for side in own.size)
        return (
            (beyond.left < own.left and box.left - own.left <= across)
            or (beyond.right > own.right and own.right - box.right <= across)
            or (beyond.top < own.top and box.top - own.top <= down)
            or (beyond.bottom > own.bottom and own.bottom - box.bottom <= down)
        )


def _links(ours: list[_Piece], theirs: list[_Piece], shared: Box) -> Iterator[tuple[_Piece, _Piece]]:
    """Between the pieces of two tiles: the best matches one to one, and then the cut parts that are left."""
    areas = {piece: piece.area_in(shared) for piece in (*ours, *theirs)}
    pairs = []
    for one in filter(areas.get, ours):
        for other in filter(areas.get, theirs):
            a, b = one.seen, other.seen
            if both := a.box & b.box:
                common = int(np.count_nonzero(a.mask[both.within(a.box)] & b.mask[both.within(b.box)]))
                pairs.append((a.label == b.label, common / (areas[one] + areas[other] - common), common, one, other))
    pairs.sort(key=lambda pair: pair[:2], reverse=True)
    for _, iou, _, one, other in pairs:
        if iou >= SAME_IOU and other.tile not in one.matched and one.tile not in other.matched:
            one.matched.add(other.tile)
            other.matched.add(one.tile)
            yield one, other
    for alike, _, common, one, other in pairs:
        for part, whole in ((one, other), (other, one)):
            free = whole.tile not in part.matched and part.cut_towards(whole.tile)
            if alike and free and common >= PART_SHARE * areas[part]:
                part.matched.add(whole.tile)
                yield part, whole


def _centred_in(box: Box, core: Box) -> bool:
    return (
        core.left <= (box.left + box.right) // 2 < core.right and core.top <= (box.top + box.bottom) // 2 < core.bottom
    )


def _joined(pieces: set[_Piece]) -> Instance | None:
    """None for what was seen only from the rim of tiles, while the tile with the best view saw nothing there.

    Otherwise every overlap would get the false detections of two to four tiles.
    """
    box = reduce(or_, (piece.seen.box for piece in pieces))
    if not any(_centred_in(each, piece.tile.core) for piece in pieces for each in (box, piece.seen.box)):
        return None
    mask = np.zeros(box.size[::-1], bool)
    for piece in pieces:
        mask[piece.seen.box.within(box)] |= piece.seen.mask
    best = max((piece.seen for piece in pieces), key=lambda seen: (seen.area * seen.score, seen.score, seen.label))
    return Instance(best.label, best.score, box, mask)


def merge_instances(tiles: Iterable[tuple[Tile, list[Instance]]]) -> list[Instance]:
    """From each tile's objects, row by row and in the image's frame. Gives the best first."""
    groups = DisjointSet()
    earlier: dict[Tile, list[_Piece]] = {}
    for tile, found in tiles:
        pieces = [_Piece(tile, each) for each in found]
        for piece in pieces:
            groups.add(piece)
        earlier = {other: theirs for other, theirs in earlier.items() if theirs and other.box.bottom > tile.box.top}
        for other, theirs in earlier.items():
            for pair in _links(pieces, theirs, shared) if (shared := tile.box & other.box) else ():
                groups.merge(*pair)
        earlier[tile] = pieces
    return sorted(filter(None, map(_joined, groups.subsets())), key=lambda each: -each.score)
