"""Small datasets in the forms that labelling tools export."""

import json
import zipfile

import numpy as np
from PIL import Image

WIDTH, HEIGHT = 48, 32
NAMES = ["fish", "reef"]
COLOURS = np.array([[0, 0, 90], [250, 200, 0], [200, 40, 120]], np.uint8)


def picture(seed, size=(WIDTH, HEIGHT)):
    """Unlike that of any other seed."""
    coarse = np.random.default_rng(seed).integers(40, 216, (8, 8, 3), np.uint8)
    return Image.fromarray(coarse).resize(size, Image.Resampling.BICUBIC)


def boxes(seed):
    """(label, left, top, right, bottom) of a fish and of a reef."""
    return [(0, 2 + seed % 5, 3, 14 + seed % 7, 15), (1, 26, 10 + seed % 6, 44, 28)]


def labels(seed):
    mask = np.zeros((HEIGHT, WIDTH), np.uint8)
    for label, left, top, right, bottom in boxes(seed):
        mask[top:bottom, left:right] = label + 1
    return mask


def polygons(seed):
    return [(label, [x0, y0, x1, y0, x1, y1, x0, y1]) for label, x0, y0, x1, y1 in boxes(seed)]


def save(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, np.ndarray | Image.Image):
        (Image.fromarray(content) if isinstance(content, np.ndarray) else content).save(path)
    else:
        path.write_text(content if isinstance(content, str) else json.dumps(content), encoding="utf-8")


def write_masks(images, masks, seeds, form=lambda mask: mask, suffix=".png"):
    for seed in seeds:
        save(images / f"{seed:03}.jpg", picture(seed))
        save(masks / f"{seed:03}{suffix}", form(labels(seed)))


def write_coco(images, file, seeds, prefix=""):
    coco = {"images": [], "annotations": [], "categories": [{"id": n, "name": x} for n, x in enumerate(NAMES, 1)]}
    for id, seed in enumerate(seeds, 1):
        save(images / f"{seed:03}.jpg", picture(seed))
        coco["images"].append({"id": id, "file_name": f"{prefix}{seed:03}.jpg", "width": WIDTH, "height": HEIGHT})
        for label, points in polygons(seed):
            ids = {"id": len(coco["annotations"]), "image_id": id, "category_id": label + 1}
            coco["annotations"].append({**ids, "segmentation": [points], "iscrowd": 0})
    save(file, coco)
    return coco


def write_yolo(images, folder, seeds):
    for seed in seeds:
        save(images / f"{seed:03}.jpg", picture(seed))
        rows = [[label, *(np.array(points) / ([WIDTH, HEIGHT] * 4))] for label, points in polygons(seed)]
        save(folder / f"{seed:03}.txt", "\n".join(" ".join(map(str, row)) for row in rows))


def pack(folder, archive, inside=""):
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as file:
        for path in sorted(folder.rglob("*")):
            file.write(path, f"{inside}{path.relative_to(folder)}")
    return archive


def samples(dataset):
    return sorted((each for split in dataset.splits.values() for each in split.samples), key=lambda each: each.name)


def sides(dataset):
    """The split of each image, by name."""
    return {each.name: name for name, split in dataset.splits.items() for each in split.samples}
