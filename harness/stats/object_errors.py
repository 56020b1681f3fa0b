"""Where an instance result loses its points. The kinds of error are TIDE's (Bolya et al., ECCV 2020), at IoU 0.5."""

from dataclasses import replace
from typing import Any

import numpy as np

from harness.scoring.instance import SIZES, assign, counted_objects
from harness.scoring.overlaps import Overlaps, places
from harness.scoring.precision import AP50, AP75, IOUS, RECALLS, Matches
from harness.scoring.scores import Scores, as_given, mean_percent, ratio
from harness.stats.sizes import by_area, size_groups

TOUCHES = 0.1
"""A detection with a lower IoU has nothing to do with an object."""
KINDS = {
    "poor outline": "The right class, with an IoU from 0.1 to 0.5.",
    "wrong class": "An IoU of 0.5 or more with an object of another class.",
    "duplicate": "A second detection of an object that is already found.",
    "class and outline": "An IoU from 0.1 to 0.5 with an object of another class.",
    "false object": "A detection where there is no object.",
    "missed": "An object that is not found, not even with a poor outline or the wrong class.",
}
_OUTLINE, _CLASS, _DUPLICATE, _BOTH, _FALSE, _MISSED = range(6)


def _closest(pairs: np.ndarray, detections: int) -> tuple[np.ndarray, np.ndarray]:
    """For each detection, its best IoU among the pairs and that object."""
    best = pairs[np.argsort(-pairs["iou"], kind="stable")]
    best = best[places(best["detection"]) == 0]
    ious, objects = np.zeros(detections), np.full(detections, -1)
    ious[best["detection"]], objects[best["detection"]] = best["iou"], best["object"]
    return ious, objects


def _error_kinds(overlaps: Overlaps, matches: Matches) -> list[dict[str, Any]]:
    table, objects, counted = matches.detections, overlaps.objects, counted_objects(overlaps)
    paired, scores = overlaps.pairs["object"], overlaps.detections["score"]
    pairs = overlaps.pairs[counted[paired]]
    same = objects["label"][pairs["object"]] == table["label"][pairs["detection"]]
    (own_iou, own), (other_iou, other) = (_closest(pairs[each], len(table)) for each in (same, ~same))
    tests = [(own_iou >= TOUCHES) & (own_iou < 0.5), other_iou >= 0.5, own_iou >= 0.5, other_iou >= TOUCHES]
    kind = np.select(tests, [_OUTLINE, _CLASS, _DUPLICATE, _BOTH], _FALSE)
    kind[(table["hit"] | table["ignored"]) & 1 > 0] = -1
    unfound = counted.copy()
    found = paired[assign(overlaps) & 1 > 0]
    unfound[found] = False
    # The best-scored detection that comes close to an unfound object would be a hit if it were mended.
    target = np.select([kind == _OUTLINE, kind == _CLASS], [own, other], -1)
    close = np.flatnonzero(np.isin(target, np.flatnonzero(unfound)))
    order = np.argsort(-scores[close], kind="stable")
    close = close[order]
    mendable = close[places(target[close]) == 0]
    unfound[target[mendable]] = False

    def mended(which: int) -> float:
        new, counts, hits = table.copy(), matches.objects.copy(), mendable[kind[mendable] == which]
        new["hit"] &= 1
        new["ignored"] = new["ignored"] & 1 | (kind == which)
        new["hit"][hits], new["ignored"][hits], new["label"][hits] = 1, 0, objects["label"][target[hits]]
        if which == _MISSED:
            np.subtract.at(counts, (objects["image"][unfound], objects["label"][unfound]), 1)
        if which == _CLASS:
            ranking = np.lexsort((new["image"], -scores, new["label"]))
            new = new[ranking]
        shares = as_given(replace(matches, objects=counts, detections=new))["AP50"]
        return mean_percent(np.nan_to_num(shares)[matches.objects.any(0)]) or 0.0

    counts, before = [*np.bincount(kind[kind >= 0], minlength=_MISSED), unfound.sum()], mended(len(KINDS))
    return [
        {"kind": name, "about": about, "count": int(counts[which]), "gain": mended(which) - before}
        for which, (name, about) in enumerate(KINDS.items())
    ]


def object_breakdowns(overlaps: Overlaps, matches: Matches, scores: Scores) -> dict[str, Any]:
    """`overlaps` holds the pairs of every class that touch."""
    curves = {
        name: (100 * matches.curves(label)).round(2)
        for label, name in enumerate(matches.classes)
        if matches.objects[:, label].any()
    }
    at = {
        metric: {name: curve[index].tolist() for name, curve in curves.items()}
        for metric, index in (("AP50", AP50), ("AP75", AP75))
    }
    counts = [int(each.sum()) for each in by_area(overlaps.objects["area"][counted_objects(overlaps)])]
    return {
        "pr_curves": {"recall": (100 * RECALLS).round().tolist(), **at},
        "errors": {"metric": "AP50", "unit": "detections or objects", "kinds": _error_kinds(overlaps, matches)},
        "sizes": size_groups("mAP", counts, [scores.metrics[name] for name in SIZES]),
    }


def image_aps(overlaps: Overlaps, matches: Matches) -> list[float | None]:
    """Each image's detections of all classes in one ranking: the mean precision at its objects, over COCO's IoUs."""
    table = matches.detections[np.argsort(-overlaps.detections["score"], kind="stable")]
    table, total = table[np.argsort(table["image"], kind="stable")], np.zeros(matches.images)
    for bit in 1 << np.arange(len(IOUS)):
        seen = table[table["ignored"] & bit == 0]
        hit = seen["hit"] & bit > 0
        images = seen["image"][hit]
        precision = (places(images) + 1) / (places(seen["image"])[hit] + 1)
        total += np.bincount(images, precision, matches.images)
    return [mean_percent(each) for each in ratio(total / len(IOUS), matches.objects.sum(1))]
