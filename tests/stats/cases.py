"""Small truths and predictions on disk."""

import json

import numpy as np
from PIL import Image

from harness.scoring.truth import load_truth
from tests.harness.test_score_instances import encoded

SIDE = 200


def box(left, top, width, height):
    corners = [left, top, left + width, top, left + width, top + height, left, top + height]
    return encoded(corners, SIDE, SIDE)


def coco_case(folder, truth, results, **flags):
    (folder / "truth.json").write_text(json.dumps(truth))
    (folder / "results.json").write_text(json.dumps(results))
    return load_truth(folder / "truth.json", **flags), folder / "results.json"


def box_case(folder, objects, detections, images=1):
    """Objects are (image, class, box) and detections (image, class, box, score), with the classes 1 and 2."""
    truth = {
        "images": [{"id": id, "file_name": f"{id}.png", "width": SIDE, "height": SIDE} for id in range(images)],
        "categories": [{"id": 1, "name": "fish"}, {"id": 2, "name": "reef"}],
        "annotations": [{"image_id": i, "category_id": c, "segmentation": box(*b)} for i, c, b in objects],
    }
    for id in range(images):
        Image.new("RGB", (SIDE, SIDE), (0, 90, 20 * id)).save(folder / f"{id}.png")
    results = [{"image_id": i, "category_id": c, "segmentation": box(*b), "score": s} for i, c, b, s in detections]
    return coco_case(folder, truth, results)


def write_masks(folder, masks):
    folder.mkdir()
    for index, mask in enumerate(masks):
        Image.fromarray(np.asarray(mask, np.uint8)).save(folder / f"{index:03}.png")
    return folder


def mask_case(folder, truths, predictions, classes=3):
    return load_truth(write_masks(folder / "truth", truths), classes=classes), write_masks(folder / "a", predictions)


def noisy(truths, share, seed, classes=3):
    """Each image has its own share of random pixels, around the given one."""
    rng = np.random.default_rng(seed)
    wrong = rng.random(truths.shape) < rng.uniform(0, 2 * share, (len(truths), 1, 1))
    return np.where(wrong, rng.integers(classes, size=truths.shape), truths)
