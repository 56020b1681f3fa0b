"""Writing generated scenes as an ordinary dataset, with both kinds of label."""

import json
import zlib
from pathlib import Path
from typing import Any

from harness.data.model import GENERATED_MARK
from harness.files import atomic, digest
from harness.recipe import Size
from harness.source import source_digests

SIZE = Size(256, 192)
SPLITS = {"train": 400, "val": 24, "test": 64}
SMOKE_SPLITS = {"train": 8, "val": 2, "test": 4}


def generated_folder(parent: Path, name: str, splits: dict[str, int], draw: bool = True) -> Path | None:
    """The scenes that `name` seeds, drawn on first use. None if they are missing and `draw` is false."""
    folder = parent / f"{name}-{digest([splits, source_digests(__name__)])[:8]}"
    if not folder.exists():
        if not draw:
            return None
        with atomic(folder) as draft:
            write_scenes(draft, splits, zlib.crc32(name.encode()))
    return folder


def write_scenes(root: Path, splits: dict[str, int], seed: int, size: Size = SIZE) -> None:
    """Each split gets `images`, `masks`, `reference` (the scene without water) and a COCO file."""
    import numpy as np
    from PIL import Image

    from harness.data.coco import encode
    from harness.data.scenes import CLASSES, THINGS, draw_scene

    (root / "annotations").mkdir(parents=True)
    (root / GENERATED_MARK).write_text(f"Drawn by harness from seed {seed}. These are not photographs.\n")
    (root / "classes.txt").write_text("\n".join(CLASSES) + "\n")
    for split, count in splits.items():
        categories = [{"id": index + 1, "name": name} for index, name in enumerate(THINGS)]
        coco: dict[str, list[Any]] = {"images": [], "annotations": [], "categories": categories}
        for folder in ("images", "masks", "reference"):
            (root / split / folder).mkdir(parents=True)
        for index in range(count):
            scene = draw_scene(np.random.default_rng([seed, zlib.crc32(split.encode()), index]), size)
            name = f"{split}_{index:05}"
            Image.fromarray(scene.image).save(root / split / "images" / f"{name}.jpg", quality=92)
            Image.fromarray(scene.clear).save(root / split / "reference" / f"{name}.jpg", quality=92)
            Image.fromarray(scene.labels).save(root / split / "masks" / f"{name}.png")
            coco["images"].append({"id": index + 1, "file_name": f"{name}.jpg", **size._asdict()})
            for kind, mask in scene.objects:
                ids = {"id": len(coco["annotations"]) + 1, "image_id": index + 1, "category_id": kind + 1}
                coco["annotations"].append({**ids, "segmentation": encode(mask), "area": int(mask.sum()), "iscrowd": 0})
        (root / "annotations" / f"{split}.json").write_text(json.dumps(coco))
