"""COCO mask AP."""

import numpy as np

from harness.data.model import FOREGROUND
from harness.scoring.overlaps import Overlaps, image_and_class, places
from harness.scoring.precision import IOUS, MATCH, Matches
from harness.scoring.scores import Scores, as_given, mean_percent

SIZES = {"APs": (0, 32**2), "APm": (32**2, 96**2), "APl": (96**2, 1e10)}
EVERY_SIZE = (0, 1e10)
_EVERY_IOU = (1 << len(IOUS)) - 1


def _outside(table: np.ndarray, size: tuple[float, float]) -> np.ndarray:
    return (table["area"] < size[0]) | (table["area"] > size[1])


def counted_objects(overlaps: Overlaps, size: tuple[float, float] = EVERY_SIZE) -> np.ndarray:
    return ~(overlaps.objects["crowd"] | _outside(overlaps.objects, size))


def assign(overlaps: Overlaps, size: tuple[float, float] = EVERY_SIZE) -> np.ndarray:
    """For each pair, a bit for each IoU at which COCO matches it.

    In order of score, a detection takes the free object of its class that it overlaps most, and an ignored object
    only if there is no other. All images and classes take their turns together.
    """
    objects, pairs = overlaps.objects, overlaps.pairs
    same = objects["label"][pairs["object"]] == overlaps.detections["label"][pairs["detection"]]
    chosen = np.flatnonzero(same & (pairs["iou"] >= IOUS[0]))
    detection, target, iou = (pairs[name][chosen] for name in ("detection", "object", "iou"))
    order = np.lexsort((-target, -iou, ~counted_objects(overlaps, size)[target], detection))
    turn = places(image_and_class(objects)[target[order]])
    order = order[np.argsort(turn, kind="stable")]
    detection, target = detection[order], target[order]
    bits = ((1 << np.searchsorted(IOUS, iou[order], "right")) - 1).astype(np.uint16)
    taken, placed = np.zeros(len(objects), np.uint16), np.zeros(len(overlaps.detections), np.uint16)
    start, single = 0, ~objects["crowd"][target]
    for end in np.bincount(turn).cumsum().tolist():
        now = slice(start, start := end)
        wanted, seeking = target[now], detection[now]
        bits[now] &= ~(taken[wanted] | placed[seeking])
        taken[wanted] |= bits[now] * single[now]
        placed[seeking] |= bits[now]
    matched = np.zeros(len(pairs), np.uint16)
    matched[chosen[order]] = bits
    return matched


def match(overlaps: Overlaps, size: tuple[float, float] = EVERY_SIZE) -> Matches:
    """Objects of other sizes are ignored, and so are detections of other sizes that match nothing."""
    found, pairs, counted = overlaps.detections, overlaps.pairs, counted_objects(overlaps, size)
    matched, table = assign(overlaps, size), np.zeros(len(found), MATCH)
    table["image"], table["label"] = found["image"], found["label"]
    repeats = [found[name][1:] == found[name][:-1] for name in ("label", "score", "image")]
    table["tied"][1:] = np.all(repeats, 0)
    for name, wanted in (("hit", counted), ("ignored", ~counted)):  # No two pairs of a detection share a bit.
        bits = matched * wanted[pairs["object"]]
        table[name] = np.bincount(pairs["detection"], bits, len(found))
    table["ignored"] |= (_EVERY_IOU ^ table["hit"]) * _outside(found, size)
    objects = np.zeros((overlaps.images, len(overlaps.classes)), np.int32)
    kept = overlaps.objects[counted]
    np.add.at(objects, (kept["image"], kept["label"]), 1)
    protocol = f"COCO mask AP, {'class-agnostic' if overlaps.classes == (FOREGROUND,) else 'multi-class'}"
    return Matches(overlaps.classes, protocol, overlaps.truth, objects, table)


def instance_scores(overlaps: Overlaps, matches: Matches) -> Scores:
    shares = as_given(matches)
    shares |= {name: as_given(match(overlaps, size))["mAP"] for name, size in SIZES.items()}
    return Scores(
        {name: mean_percent(each) for name, each in shares.items()},
        {name: mean_percent(share) for name, share in zip(matches.classes, shares["mAP"], strict=True)},
        matches.protocol,
    )
