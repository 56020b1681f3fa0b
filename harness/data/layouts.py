"""Finding images and labels in a folder as it was downloaded or exported."""

import re
import unicodedata
from collections.abc import Callable, Container
from dataclasses import dataclass, replace
from pathlib import Path

from harness.data.findings import Findings, Immediate
from harness.data.listing import IMAGE_SUFFIXES as IMAGE_SUFFIXES
from harness.data.listing import MASK_SUFFIXES as MASK_SUFFIXES
from harness.data.listing import files_by_stem as files_by_stem
from harness.data.listing import holds, mirrored, read_lines, subfolders, visible
from harness.data.model import Sample, Split
from harness.errors import InputError, some

UNSPLIT = "all"
"""The one split of data that comes with none."""

_SPLIT_NAMES = {
    split: [case(name) for case in (str.lower, str.title, str.upper) for name in names]
    for split, names in (
        ("train", ("train", "training", "train_val", "train2017")),
        ("val", ("val", "valid", "validation", "val2017")),
        ("test", ("test", "testing")),
    )
}
_MASK_FOLDERS = (("{}/images", "{}/masks"), ("images/{}", "masks/{}"), ("images/{}", "annotations/{}"))
_YOLO_FOLDERS = (("{}/images", "{}/labels"), ("images/{}", "labels/{}"))
_COCO_FILES = (
    "multi_class_annotations/multi_class_{}_annotations.json",
    "annotations/{}.json",
    "annotations/instances_{}.json",
    "{0}/SIS10K_{0}.json",
    "{}/_annotations.coco.json",
)
_FOREGROUND_FILE = "foreground_annotations/foreground_{}_annotations.json"
_COCO_IMAGES = ("{}/images", "{}", "images/{}", "images", ".")
_LISTED = (
    ("SegmentationClassVisual", "ImageSets", {"train": ["labeled_train"], "val": ["val"]}),  # DUT-USEG
    ("SegmentationClass", "ImageSets/Segmentation", _SPLIT_NAMES),  # Pascal VOC and CVAT
)
ROBOFLOW_CLASSES, _ROBOFLOW_MASK = "_classes.csv", "_mask"


@dataclass(frozen=True)
class Place:
    """Where a split is, or a part of one."""

    split: str
    images: tuple[Path, ...]
    """Their folder. For a COCO file, the folders that may be theirs."""
    labels: Path
    names: Path | None = None
    """A list of the images that belong to it."""
    part: str = ""
    """The name of its folder, where each dive or site has its own."""


def is_structure(name: str) -> bool:
    """Whether a folder of this name is a part of a dataset, and not a wrapping around one."""
    parts = ("images", "masks", "labels", "annotations", "JPEGImages", "SegmentationClass", "ImageSets")
    return name in parts or any(name in names for names in _SPLIT_NAMES.values())


def pairs(place: Place, found: Findings, suffixes: tuple[str, ...] = MASK_SUFFIXES) -> list[Sample]:
    """Files of the same name in two folders: all of them, or those listed."""
    images, masks = place.images[0], place.labels
    pictures, labels = mirrored(images, masks, suffixes, found)
    if images == masks:
        labels = {n.removesuffix(_ROBOFLOW_MASK): path for n, path in labels.items() if n.endswith(_ROBOFLOW_MASK)}
        pictures = {name: path for name, path in pictures.items() if not name.endswith(_ROBOFLOW_MASK)}
    listed = read_lines(place.names) if place.names else []
    names = {unicodedata.normalize("NFC", line).replace("\\", "/") for line in listed} or {*pictures, *labels}
    if not names:
        found.error("unpaired", f"{images} holds no image. Check the path.", images)
    samples = []
    for name in sorted(names):
        if name in pictures and name in labels:  # Predictions are named as samples are, and lie in one folder.
            samples.append(
                Sample("__".join(filter(None, [place.part, *name.split("/")])), pictures[name], labels[name])
            )
        else:
            message = (
                f"{masks if name in pictures else images} has no file for {name}. Add it, or remove its counterpart."
            )
            found.error("unpaired", message, pictures.get(name) or labels.get(name) or images / name)
    return samples


def paired(images: Path, masks: Path, suffixes: tuple[str, ...] = MASK_SUFFIXES) -> Split:
    """Of two plain folders. The first fault is raised."""
    for folder, kinds in ((images, IMAGE_SUFFIXES), (masks, suffixes)):
        files_by_stem(folder, kinds)
    return Split(tuple(pairs(Place(UNSPLIT, (images,), masks), Immediate(), suffixes)))


def _twin_folders(root: Path, patterns: tuple[tuple[str, str], ...]) -> list[Place]:
    places = []
    for split, names in _SPLIT_NAMES.items():
        twins = (
            (root / images.format(name), root / labels.format(name)) for name in names for images, labels in patterns
        )
        if twin := next((twin for twin in twins if all(folder.is_dir() for folder in twin)), None):
            places.append(Place(split, twin[:1], twin[1]))
    return places


def _unsplit(root: Path, folders: tuple[str, ...], suffixes: tuple[str, ...]) -> list[Place]:
    labels = (root / name for name in folders if (root / "images").is_dir() and holds(root / name, suffixes))
    return [Place(UNSPLIT, (root / "images",), folder) for folder in labels][:1]


def find_mask_splits(root: Path) -> list[Place]:
    for masks, lists, splits in _LISTED:
        if (root / masks).is_dir() and (root / "JPEGImages").is_dir():
            whole = Place(UNSPLIT, (root / "JPEGImages",), root / masks)
            files = {split: (root / lists / f"{name}.txt" for name in names) for split, names in splits.items()}
            firsts = {split: next(filter(Path.is_file, each), None) for split, each in files.items()}
            return [replace(whole, split=split, names=file) for split, file in firsts.items() if file] or [whole]
    beside = [place for place in _twin_folders(root, (("{}", "{}"),)) if (place.labels / ROBOFLOW_CLASSES).is_file()]
    return _twin_folders(root, _MASK_FOLDERS) or beside or _unsplit(root, ("masks", "annotations"), MASK_SUFFIXES)


def find_yolo_splits(root: Path) -> list[Place]:
    places = _twin_folders(root, _YOLO_FOLDERS) or _unsplit(root, ("labels",), (".txt",))
    return places if any(holds(place.labels, (".txt",)) for place in places) else []


def find_coco_files(root: Path, agnostic: bool) -> list[Place]:
    """By their usual names, or else by a split's name anywhere in theirs. A lone file without one is unsplit."""

    def place(split: str, path: Path, name: str) -> Place:
        return Place(split, tuple(root / folder.format(name) for folder in _COCO_IMAGES), path)

    patterns = (_FOREGROUND_FILE, *_COCO_FILES) if agnostic else _COCO_FILES
    places = []
    for split, names in _SPLIT_NAMES.items():
        files = ((root / pattern.format(name), name) for pattern in patterns for name in names)
        places += [place(split, *file) for file in files if file[0].is_file()][:1]
    usual = {each.split for each in places}
    if len(usual) == len(_SPLIT_NAMES):
        return places
    folders = [root, root / "annotations", *(root / name for names in _SPLIT_NAMES.values() for name in names)]
    for path in (path for folder in folders if folder.is_dir() for path in visible(folder)):
        if path.suffix.lower() == ".json" and path.is_file() and not any(path.samefile(p.labels) for p in places):
            words = re.split(r"[^a-zA-Z0-9]+", str(path.relative_to(root)))
            named = [(split, word) for word in words for split, names in _SPLIT_NAMES.items() if word in names]
            split, name = named[0] if len({split for split, _ in named}) == 1 else (UNSPLIT, "default")
            spare = len(usual) > 1 and split in (*usual, UNSPLIT)
            if not spare and b'"annotations"' in path.read_bytes():
                places.append(place(split, path, name))
    splits = {each.split for each in places}
    if len(places) > 1 and (UNSPLIT in splits or len(splits) < len(places)):
        raise InputError(
            f"{root} has several COCO files: {some([each.labels for each in places])}. "
            "Keep one, or name them train.json, val.json and test.json."
        )
    return sorted(places, key=lambda each: [*_SPLIT_NAMES, UNSPLIT].index(each.split))


def find_parts(root: Path, find: Callable[[Path], list[Place]]) -> list[Place]:
    """Unsplit data in which each dive or site has a folder with its own images and labels."""
    inner = {folder: find(folder) for folder in subfolders(root) if not is_structure(folder.name)}
    if sum(map(bool, inner.values())) < 2 or any(each.split != UNSPLIT for its in inner.values() for each in its):
        return []
    if bare := [folder for folder, places in inner.items() if not places and holds(folder, IMAGE_SUFFIXES)]:
        raise InputError(f"no labels were found in {some(bare)}. Add them, or move each such folder out of {root}.")
    return [replace(each, part=folder.name) for folder, places in inner.items() for each in places]


def refuse_unlabelled_splits(root: Path, found: Container[str], expected: str) -> None:
    """A split whose labels were not found must not be passed over: another would be scored in its place."""
    for split, names in _SPLIT_NAMES.items():
        folders = (parent / name for parent in (root, root / "images") for name in names)
        if split not in found and (folder := next(filter(Path.is_dir, folders), None)):
            raise InputError(
                f"{folder} has no labels where they are looked for. Arrange them as {expected.format(split)}, "
                "or move that folder out of the dataset."
            )
