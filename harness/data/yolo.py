"""YOLO polygons, read as the COCO file that says the same."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from harness.data.coco import CocoFile, repeated
from harness.data.findings import Findings
from harness.data.images import image_size
from harness.data.layouts import UNSPLIT, Place, find_yolo_splits
from harness.data.listing import mirrored, read_lines
from harness.data.memo import remembered, stamp
from harness.data.model import class_key
from harness.data.parallel import in_threads
from harness.errors import InputError, some
from harness.suite import document

_SETTINGS = ("data.yaml", "dataset.yaml", "data.yml")
_MARGIN = 0.5
"""How far outside its image a point may lie, as a share of the side."""


def _settings(root: Path) -> tuple[Path, dict[str, Any]]:
    path = next((root / name for name in _SETTINGS if (root / name).is_file()), root / _SETTINGS[0])
    data = document.read(path).data if path.is_file() else {}
    return path, data if isinstance(data, dict) else {}


def find_yolo(root: Path) -> list[Place]:
    """The folders of the usual names, and any other that `data.yaml` gives for a split."""
    places = find_yolo_splits(root)
    if not places or places[0].split == UNSPLIT:
        return places
    for split, text in _settings(root)[1].items():
        if split in ("val", "test") and isinstance(text, str) and split not in [each.split for each in places]:
            parts = [part for part in text.replace("\\", "/").split("/") if part not in ("", ".", "..")][-2:]
            images, labels = root.joinpath(*parts), root.joinpath(*("labels" if p == "images" else p for p in parts))
            if images != labels and images.is_dir() and not any(labels == each.labels for each in places):
                places.append(Place(split, (images,), labels))
    return places


def class_names(folders: Sequence[Path]) -> dict[int, str]:
    """By number, from the first folder that lists them."""
    for folder in folders:
        path, settings = _settings(folder)
        names = settings.get("names")
        if names is None and (folder / "classes.txt").is_file():
            path, names = folder / "classes.txt", read_lines(folder / "classes.txt")
        if names is not None:
            names = dict(enumerate(names)) if isinstance(names, list) else names
            if not names or not isinstance(names, dict) or not all(str(key).isdecimal() for key in names):
                raise InputError(f"{path}: names must list the classes, as in `names: [fish, reef]`.")
            if twice := repeated(class_key(str(name)) for name in names.values()):
                raise InputError(f"{path} repeats the class names {some(twice)}. Give each its own.")
            return {int(number): str(name) for number, name in names.items()}
    raise InputError(f"{folders[-1]} has YOLO labels but no class names. Add a data.yaml with `names: [fish, reef]`.")


def _size(path: Path) -> Sequence[int] | str:
    try:
        return image_size(path)
    except InputError as error:
        return str(error)


def _object(line: str, names: dict[int, str], width: int, height: int) -> dict[str, Any]:
    try:
        number, *points = map(float, line.split())
    except ValueError:
        raise ValueError("is not a row of numbers") from None
    if number not in names:
        raise ValueError(f"has the class {number:g}, and only {some(list(names), 12)} have names")
    if not points or len(points) % 2:
        raise ValueError("does not have an x and a y for each point")
    if math.isnan(sum(points)) or min(points) < -_MARGIN or max(points) > 1 + _MARGIN:
        raise ValueError("has coordinates that do not run from 0 to 1")
    points[::2], points[1::2] = [x * width for x in points[::2]], [y * height for y in points[1::2]]
    return {"category_id": int(number) + 1, "segmentation": [] if len(points) == 4 else [points]}  # Four are a box.


def read_yolo(place: Place, names: dict[int, str], found: Findings) -> CocoFile:
    """Images are numbered from 1 in the order of their names, and a category's id is its class's number plus 1."""
    folder = place.images[0]
    images, labels = mirrored(folder, place.labels, (".txt",), found)
    if not images:
        found.error("unpaired", f"{folder} holds no image. Add them, or remove that folder.", folder)
    for name in sorted(labels.keys() - images.keys() - {"classes"}):
        found.error("unpaired", f"{folder} has no image for {labels[name]}. Add it, or remove that file.", labels[name])
    if bare := [images[name] for name in sorted(images.keys() - labels.keys())]:
        message = f"{place.labels} has no file for {some([each.name for each in bare])}, which count as empty scenes."
        found.warn("unpaired", message, *bare)
    images = dict(sorted(images.items()))
    paths = list(images.values())
    sizes = remembered(lambda: list(in_threads(_size, paths)), "sizes", stamp(paths))
    coco: Any = {"images": [], "annotations": [], "categories": [{"id": n + 1, "name": names[n]} for n in names]}
    for id, ((name, path), size) in enumerate(zip(images.items(), sizes, strict=True), 1):
        if isinstance(size, str):
            found.error("unreadable", size, path)
            continue
        file_name = "/".join(path.parts[len(folder.parts) :])
        coco["images"].append({"id": id, "file_name": file_name, "width": size[0], "height": size[1]})
        with found.catching("unreadable", path):
            for number, line in enumerate(read_lines(labels[name]) if name in labels else (), 1):
                try:
                    coco["annotations"].append({"image_id": id, **_object(line, names, *size)})
                except ValueError as error:
                    message = f"{labels[name]}: object {number} {error}. Export the labels again, as YOLO polygons."
                    found.error("broken polygon", message, labels[name])
    return coco
