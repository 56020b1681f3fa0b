"""COCO instance annotations."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated, Any, NotRequired

import numpy as np
from hotcoco import mask as rle
from pydantic import Field, TypeAdapter, ValidationError
from typing_extensions import TypedDict

from harness.data.findings import Findings, Immediate
from harness.data.model import FOREGROUND, Annotation, Sample, Split, class_key
from harness.errors import InputError, some
from harness.files import read_text
from harness.recipe import Size

MAX_JSON_BYTES = 4 << 30
Finite = Annotated[float, Field(allow_inf_nan=False)]
Side = Annotated[int, Field(gt=0, le=32768)]
Id = int | str
"""Ids are compared as text, so that 7 is "7", and are written back as they came."""


class Rle(TypedDict):
    size: tuple[Side, Side]
    counts: str | list[Annotated[int, Field(ge=0, le=2**30)]]


Segmentation = Rle | list[list[Annotated[float, Field(ge=-1e6, le=1e6)]]]


class _Image(TypedDict):
    id: Id
    file_name: str
    width: Side
    height: Side


class _Category(TypedDict):
    id: int
    name: str
    supercategory: NotRequired[Any]


class _Annotation(TypedDict):
    id: NotRequired[Any]
    image_id: Id
    category_id: int
    segmentation: Segmentation
    area: NotRequired[Finite | None]
    iscrowd: NotRequired[bool | None]


class CocoFile(TypedDict):
    images: list[_Image]
    categories: list[_Category]
    annotations: list[_Annotation]


def json_fault(error: ValidationError, path: Path, what: str, skipped: int = 0) -> InputError:
    """`skipped` items of a list came before the part that was read."""
    errors = error.errors()
    # Each form that a value may take gives an error. The deepest is that of the form that was meant.
    first = max((each for each in errors[:4] if each["loc"][:2] == errors[0]["loc"][:2]), key=lambda e: len(e["loc"]))
    location = first["loc"]
    if skipped and location:
        location = (int(location[0]) + skipped, *location[1:])
    place = "".join(f"[{part!r}]" for part in location if part != "Rle" and str(part).replace("_", "").isalnum())
    where = f"at {place}: " if place else f"after item {skipped - 1}, counting lines from there: " if skipped else ""
    return InputError(f"{path}: {where}{first['msg']}. It must be {what}.")


def read_json[T](path: Path, shape: type[T], what: str) -> T:
    try:
        return TypeAdapter(shape).validate_json(read_text(path, MAX_JSON_BYTES))
    except ValidationError as error:
        raise json_fault(error, path, what) from None


def repeated[T](keys: Iterable[T]) -> list[T]:
    return [key for key, count in Counter(keys).items() if count > 1]


def empty_parents(coco: CocoFile) -> list[_Category]:
    """Roboflow puts all classes under one more category, which has no objects."""
    used, categories = {each["category_id"] for each in coco["annotations"]}, coco["categories"]
    above = {str(each.get("supercategory")) for each in categories}
    return [c for c in categories if c.get("supercategory") == "none" and c["name"] in above and c["id"] not in used]


def read_coco(path: Path, found: Findings | None = None) -> CocoFile:
    found = Immediate() if found is None else found
    coco = read_json(path, CocoFile, "a COCO file with images, categories and annotations that have masks")
    used = {each["category_id"] for each in coco["annotations"]}
    real = {each["id"] for each in coco["categories"]} - {each["id"] for each in empty_parents(coco)}
    for kept in (real, used):  # A category with no objects gives way to another of its name.
        taken = {class_key(each["name"]) for each in coco["categories"] if each["id"] in kept}
        coco["categories"] = [c for c in coco["categories"] if c["id"] in kept or class_key(c["name"]) not in taken]
    for kind, keys in (
        ("image ids", [str(image["id"]) for image in coco["images"]]),
        ("category ids", [category["id"] for category in coco["categories"]]),
        ("category names", [class_key(category["name"]) for category in coco["categories"]]),
    ):
        if not keys:
            raise InputError(f"{path} has no {kind}. Check that it is the right file.")
        if twice := repeated(keys):
            found.error("repeated id", f"{path} repeats the {kind} {some(twice)}. Give each its own.", path)
    if twice := repeated(str(each["id"]) for each in coco["annotations"] if "id" in each):
        message = f"{path} repeats the annotation ids {some(twice)}. Each annotation counts here; pycocotools differs."
        found.warn("repeated id", message, path)
    return coco


def class_names(files: Sequence[CocoFile]) -> tuple[str, ...]:
    """In the first file's order of ids, and then any that only later files have."""
    names: dict[str, str] = {}
    for coco in files:
        for category in sorted(coco["categories"], key=lambda category: category["id"]):
            names.setdefault(class_key(category["name"]), category["name"])
    return tuple(names.values())


def _has_area(segmentation: Segmentation) -> bool:
    """Two points have none."""
    return isinstance(segmentation, dict) or any(len(polygon) >= 6 for polygon in segmentation)


def _check_masks(coco: CocoFile, path: Path, scored: bool, found: Findings) -> None:
    names = {str(image["id"]): image["file_name"] for image in coco["images"]}
    shapes = [each["segmentation"] for each in coco["annotations"]]

    def which(indices: list[int], fault: str) -> str:
        images = dict.fromkeys(names.get(str(coco["annotations"][index]["image_id"])) for index in indices)
        return f"{path}: annotations {some(indices)} have {fault} (see {some(list(images), 3)})."

    if boxes := [index for index, each in enumerate(shapes) if not each]:
        cause = which(boxes, "no mask, as in an export of boxes")
        if scored or len(boxes) == len(shapes):
            found.error("no mask", f"{cause} Outline them, or remove them.", path)
        else:
            found.warn("no mask", f"{cause} They are left out of training.", path)
    polygons = {index: each for index, each in enumerate(shapes) if isinstance(each, list) and each}
    if lines := [index for index, each in polygons.items() if min(map(len, each)) < 6]:
        found.warn("broken polygon", which(lines, "a polygon of under three points, which is dropped"), path)
    if polygons and all(max(polygon, default=0) <= 1 for each in polygons.values() for polygon in each):
        found.error("broken polygon", f"{path} has polygons from 0 to 1. Export them in pixels.", path)


def make_split(
    coco: CocoFile,
    path: Path,
    images: Path,
    classes: tuple[str, ...],
    scored: bool = True,
    found: Findings | None = None,
) -> Split:
    """Categories are matched to `classes` by name. With FOREGROUND alone, every object is of that class."""
    found = Immediate() if found is None else found
    _check_masks(coco, path, scored, found)
    agnostic = classes == (FOREGROUND,)
    keys = [class_key(name) for name in classes]
    labels = {each["id"]: 0 if agnostic else keys.index(class_key(each["name"])) for each in coco["categories"]}
    known = {str(image["id"]) for image in coco["images"]}
    objects = defaultdict(list)
    for index, each in enumerate(coco["annotations"]):
        if str(each["image_id"]) not in known or each["category_id"] not in labels:
            message = (
                f"{path}: annotation {index} names image {each['image_id']} and category {each['category_id']}, "
                "and the file does not list both. Add what is missing, or remove the annotation."
            )
            found.error("unknown id", message, path)
        elif _has_area(each["segmentation"]):
            label, crowd = labels[each["category_id"]], bool(each.get("iscrowd"))
            objects[str(each["image_id"])].append(Annotation(label, each["segmentation"], each.get("area"), crowd))
    samples = []
    for image in sorted(coco["images"], key=lambda image: (isinstance(image["id"], str), image["id"])):
        name = image["file_name"].replace("\\", "/")
        size = Size(image["width"], image["height"])
        own = tuple(objects[str(image["id"])])
        samples.append(Sample(name, images / name, id=image["id"], size=size, objects=own, listed_in=path))
    ids = {label: id for id, label in sorted(labels.items(), reverse=True)}
    return Split(tuple(samples), tuple(ids.get(label, max(labels) + 1 + label) for label in range(len(classes))))


def to_rle(segmentation: Any, size: Size) -> dict[str, Any]:
    """Compressed RLE of polygons or of either kind of RLE. Raises ValueError for one that does not fit the image."""
    shape = [size.height, size.width]
    if isinstance(segmentation, dict):
        if list(segmentation["size"]) != shape:
            raise ValueError(f"its mask is {Size(*segmentation['size'][::-1])} and its image {size}")
        encoded: Any = {"size": shape, "counts": segmentation["counts"]}
        if isinstance(encoded["counts"], list):
            if sum(encoded["counts"]) != size.height * size.width:
                raise ValueError("its run lengths do not add up to the image's pixels")
            encoded = rle.frPyObjects(encoded, *shape)
        if not encoded["counts"]:
            raise ValueError("its mask has no run lengths")
        rle.area(encoded)  # Refuses damaged counts.
        return dict(encoded)
    if any(len(polygon) % 2 for polygon in segmentation):
        raise ValueError("a polygon has an odd number of coordinates")
    parts = [rle.fr_poly(polygon, *shape) for polygon in segmentation if len(polygon) >= 6]
    if len(parts) == 1:
        return dict(parts[0])
    return dict(rle.merge(parts) if parts else rle.encode(np.zeros(shape, np.uint8)))


def object_rles(sample: Sample) -> list[dict[str, Any]]:
    assert sample.size
    try:
        return [to_rle(each.segmentation, sample.size) for each in sample.objects]
    except ValueError as error:
        raise InputError(
            f"{sample.listed_in}: an annotation of {sample.name} is broken: {error}. Export the labels again."
        ) from None


def decode(encoded: Any) -> np.ndarray:
    """(H, W) uint8."""
    return np.ascontiguousarray(rle.decode(encoded))


def encode(mask: np.ndarray) -> dict[str, Any]:
    """An (H, W) mask as the compressed RLE of a JSON file."""
    encoded = rle.encode(mask.view(np.uint8))
    return {"size": encoded["size"], "counts": encoded["counts"].decode("ascii")}
