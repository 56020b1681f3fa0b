"""Datasets written from arrays, so that a test knows every pixel."""

import json

import numpy as np
from PIL import Image
from pycocotools import mask as rle


def box(top, left, height, width, shape=(100, 100)):
    mask = np.zeros(shape, bool)
    mask[top : top + height, left : left + width] = True
    return mask


def painted(ground, *patches, shape=(100, 100)):
    """Each patch is a mask and its value."""
    picture = np.full((*shape, *np.shape(ground)), ground, np.uint8)
    for mask, value in patches:
        picture[mask] = value
    return picture


def write_instances(root, classes, **splits):
    """Each image is an array and its objects: (class, mask), or (class, mask, True) for a crowd."""
    (root / "annotations").mkdir(parents=True)
    for split, images in splits.items():
        (root / split / "images").mkdir(parents=True)
        coco = {"images": [], "annotations": [], "categories": [{"id": i, "name": n} for i, n in enumerate(classes)]}
        for index, (image, objects) in enumerate(images):
            name = f"{split}{index}.png"
            Image.fromarray(image).save(root / split / "images" / name)
            coco["images"].append({"id": index, "file_name": name, "height": image.shape[0], "width": image.shape[1]})
            for label, mask, *crowd in objects:
                encoded = rle.encode(np.asfortranarray(mask, np.uint8))
                encoded["counts"] = encoded["counts"].decode()
                ids = {"id": len(coco["annotations"]) + 1, "image_id": index, "category_id": label}
                coco["annotations"].append({**ids, "segmentation": encoded, "iscrowd": len(crowd)})
        (root / "annotations" / f"{split}.json").write_text(json.dumps(coco))
    return root


def write_label_images(root, classes, **splits):
    """Each image is an array and its labels."""
    for split, images in splits.items():
        for index, pair in enumerate(images):
            for folder, array in zip(("images", "masks"), pair, strict=True):
                (root / split / folder).mkdir(parents=True, exist_ok=True)
                Image.fromarray(array).save(root / split / folder / f"{split}{index}.png")
    (root / "classes.txt").write_text("\n".join(classes))
    return root
