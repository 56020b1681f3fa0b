"""Finding the images that are copies or near copies of one another."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from harness.data.images import opened, upright_rgb
from harness.data.memo import remembered, stamp
from harness.data.parallel import in_threads
from harness.errors import InputError
from harness.files import file_digest

SAME, NEAR, TINT = 0.9, 0.72, 20
"""Two images are near duplicates if the cosine between their patterns reaches SAME, whatever their colours; or if it
reaches NEAR, and the mean colours of their quarters are within TINT."""
EXACT_UP_TO = 16_000
"""Up to this many images, every pair is compared."""
_SIDE, _WAVES, _LENGTH = 32, np.arange(1, 9), 127
_COSINES = np.cos(np.pi * _WAVES[:, None] * (np.arange(_SIDE) + 0.5) / _SIDE)
_PATTERN, _BYTES = 64, 76
_TREES, _LEAF = 48, 256


class Look(NamedTuple):
    digest: str
    sketch: str
    """Signed bytes in hexadecimal: its pattern, and then its colours."""
    fault: str = ""


def _sketch(image: Image.Image) -> np.ndarray:
    """The coarse pattern of light, whatever the size, brightness and contrast; and the colour of each quarter.

    Waves that run along one axis alone are left out: water darkens with depth, and videos have black bars.
    """
    image.draft("RGB", (_SIDE, _SIDE))
    small = upright_rgb(image).resize((_SIDE, _SIDE), Image.Resampling.BOX)
    waves = (_COSINES @ np.asarray(small.convert("F")) @ _COSINES.T * np.hypot(_WAVES[:, None], _WAVES)).ravel()
    length = np.linalg.norm(waves)
    colours = np.asarray(small.reduce(_SIDE // 2), int).ravel() - 128
    return np.rint(np.concatenate([waves * (_LENGTH / length if length > 1 else 0), colours])).astype(np.int8)


def _look(path: Path) -> Look:
    try:
        with opened(path) as image:
            return Look(file_digest(path), _sketch(image).tobytes().hex())
    except InputError as error:
        return Look(str(path), "00" * _BYTES, str(error))


def looks(paths: Sequence[Path]) -> list[Look]:
    """Decodes each image once, and keeps no pixels."""
    stored = remembered(lambda: list(in_threads(_look, paths, "comparing images")), "looks", stamp(paths))
    return [Look(*each) for each in stored]


def _leaves(sketches: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
    """Halves the images along random directions. Near duplicates often stay together."""
    leaves = [np.arange(len(sketches))]
    while len(leaves[0]) > _LEAF:
        along = sketches[:, :_PATTERN] @ rng.standard_normal(_PATTERN, np.float32)
        ordered = (leaf[np.argsort(along[leaf], kind="stable")] for leaf in leaves)
        leaves = [half for leaf in ordered for half in (leaf[len(leaf) // 2 :], leaf[: len(leaf) // 2])]
    return leaves


def _near_pairs(sketches: np.ndarray) -> Iterator[np.ndarray]:
    """Batches of (2, N) indices. Past EXACT_UP_TO, the work for each image stays the same however many there are."""

    def near(rows: np.ndarray, block: np.ndarray) -> np.ndarray:
        products = rows[:, :_PATTERN] @ block[:, :_PATTERN].T  # Of small integers, so every machine agrees.
        one, other = pairs = np.array(np.divmod(np.flatnonzero(products >= NEAR * _LENGTH**2), len(block)))
        unsure = np.flatnonzero(products[one, other] < SAME * _LENGTH**2)
        one, other = one[unsure], other[unsure]
        gaps = rows[one, _PATTERN:] - block[other, _PATTERN:]
        tints = np.abs(gaps).max(1, initial=0)
        return np.delete(pairs, unsure[tints > TINT], axis=1)

    if len(sketches) <= EXACT_UP_TO:
        for start in range(0, len(sketches), _LEAF):
            yield start + near(sketches[start : start + _LEAF], sketches[start:])
        return
    rng = np.random.default_rng(0)
    for _ in range(_TREES):
        yield np.hstack([leaf[near(sketches[leaf], sketches[leaf])] for leaf in _leaves(sketches, rng)])


def clusters(seen: Sequence[Look], *keys: Sequence[str]) -> list[list[int]]:
    """The indices of images that hang together: as copies, as near duplicates, by a shared key, or through others."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    count = len(seen)
    labels = np.arange(count)

    def join(pairs: np.ndarray) -> np.ndarray:
        ends = labels[pairs]
        apart = ends[0] != ends[1]
        one, other = ends[:, apart]
        graph = coo_array((np.ones(len(one), bool), (one, other)), (count, count))
        return connected_components(graph, directed=False)[1][labels]

    for own in ([each.digest for each in seen], *keys):
        firsts: dict[str, int] = {}
        labels = join(np.array([range(count), [firsts.setdefault(key, n) for n, key in enumerate(own)]], int))
    sketches = np.frombuffer(bytes.fromhex("".join(each.sketch for each in seen)), np.int8)
    for pairs in _near_pairs(sketches.reshape(count, _BYTES).astype(np.float32)):
        labels = join(pairs)
    members: dict[int, list[int]] = {}
    for index, label in enumerate(labels.tolist()):
        members.setdefault(label, []).append(index)
    return list(members.values())
