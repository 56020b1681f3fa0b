"""The generated data of a check: test images of two shapes, and a copy in which they come in the other order."""

import json
import shutil
from pathlib import Path

from PIL import Image

from harness.data.generate import write_scenes
from harness.data.model import IGNORE
from harness.recipe import Size

WIDE, TALL = 4, 2
LAST = 99
"""In the copy, image number n is called LAST - n."""


def write_orders(folder: Path) -> tuple[Path, Path]:
    forwards, tall, backwards = (folder / name for name in ("forwards", "tall", "backwards"))
    write_scenes(forwards, {"train": 8, "test": WIDE}, seed=1, size=Size(128, 96))
    write_scenes(tall, {"test": TALL}, seed=2, size=Size(80, 112))
    for path in forwards.glob("train/masks/*"):  # A briefly trained network would see water everywhere.
        Image.open(path).point(lambda label: label or IGNORE).save(path)
    coco, more = (json.loads((each / "annotations/test.json").read_text()) for each in (forwards, tall))
    for path in list(tall.glob("test/*/*")):
        path.rename(forwards / path.relative_to(tall).with_stem(f"test_{int(path.stem[5:]) + WIDE:05}"))
    for image in more["images"]:
        coco["images"].append({**image, "id": image["id"] + WIDE, "file_name": f"test_{image['id'] + WIDE - 1:05}.jpg"})
    for each in more["annotations"]:
        coco["annotations"].append({**each, "id": len(coco["annotations"]) + 1, "image_id": each["image_id"] + WIDE})
    (forwards / "annotations/test.json").write_text(json.dumps(coco))

    shutil.copytree(forwards, backwards)
    for path in list(backwards.glob("test/*/*")):
        path.rename(path.with_stem(str(LAST - int(path.stem[5:]) - 1)))
    for image in coco["images"]:
        image |= {"id": LAST - image["id"], "file_name": f"{LAST - image['id']}.jpg"}
    for each in coco["annotations"]:
        each["image_id"] = LAST - each["image_id"]
    (backwards / "annotations/test.json").write_text(json.dumps(coco))
    return forwards, backwards
