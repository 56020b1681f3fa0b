"""Finding images and labels in a folder as it was downloaded or exported."""

import unicodedata
from collections.abc import Container, Iterator
from pathlib import Path

from harness.data.model import Sample, Split
from harness.errors import InputError, some
from harness.files import read_text

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp")
MASK_SUFFIXES = (".png", ".bmp", ".tif", ".tiff")
MAX_LIST_BYTES = 16 << 20

_SPLIT_NAMES = {
    split: [case(name) for case in (str.lower, str.title, str.upper) for name in names]
    for split, names in (
        ("train", ("train", "training", "train_val")),
        ("val", ("val", "valid", "validation")),
        ("test", ("test", "testing")),
    )
}
_MASK_FOLDERS = (("{}/images", "{}/masks"), ("images/{}", "masks/{}"), ("images/{}", "annotations/{}"))
_COCO_FILES = (
    "multi_class_annotations/multi_class_{}_annotations.json",
    "annotations/{}.json",
    "annotations/instances_{}.json",
    "{0}/SIS10K_{0}.json",
    "{}/_annotations.coco.json",
)
_FOREGROUND_FILE = "foreground_annotations/foreground_{}_annotations.json"
_COCO_IMAGES = ("{}/images", "{}", "images/{}", "images", ".")
_DUT_LISTS = {"train": "ImageSets/labeled_train.txt", "val": "ImageSets/val.txt"}


def visible(folder: Path) -> Iterator[Path]:
    """Without what file managers and archivers leave behind."""
    return (path for path in sorted(folder.iterdir()) if not path.name.startswith((".", "__MACOSX")))


def files_by_stem(folder: Path, suffixes: tuple[str, ...]) -> dict[str, Path]:
    """The files directly in a folder."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Check the path.")
    files: dict[str, Path] = {}
    for path in visible(folder):
        if path.suffix.lower() in suffixes:
            stem = unicodedata.normalize("NFC", path.stem)
            if files.setdefault(stem, path) is not path:
                raise InputError(f"{path} and {files[stem].name} have the same name. Keep one of them.")
    if not files:
        raise InputError(f"{folder} holds no {' or '.join(suffixes)} file. Check the path.")
    return dict(sorted(files.items()))


def read_lines(path: Path) -> list[str]:
    return [line.strip() for line in read_text(path, MAX_LIST_BYTES).splitlines() if line.strip()]


def paired(
    images: Path, masks: Path, names: list[str] | None = None, suffixes: tuple[str, ...] = MASK_SUFFIXES
) -> Split:
    """Files of the same name in two folders: all of them, or those listed."""
    pictures, labels = files_by_stem(images, IMAGE_SUFFIXES), files_by_stem(masks, suffixes)
    names = sorted(names or pictures.keys() | labels.keys())
    for folder, found in ((masks, labels), (images, pictures)):
        if missing := [name for name in names if name not in found]:
            raise InputError(f"{folder} has no file for {some(missing)}. Add each, or remove its counterpart.")
    return Split(tuple(Sample(name, pictures[name], labels[name]) for name in names))


def find_mask_splits(root: Path) -> dict[str, Split]:
    if all((root / name).is_file() for name in _DUT_LISTS.values()):
        folders = root / "JPEGImages", root / "SegmentationClassVisual"
        return {split: paired(*folders, read_lines(root / name)) for split, name in _DUT_LISTS.items()}
    splits = {}
    for split, names in _SPLIT_NAMES.items():
        places = [(root / images.format(n), root / masks.format(n)) for n in names for images, masks in _MASK_FOLDERS]
        if place := next((place for place in places if all(folder.is_dir() for folder in place)), None):
            splits[split] = paired(*place)
    return splits


def refuse_unlabelled_splits(root: Path, found: Container[str], expected: str) -> None:
    """A split whose labels were not found must not be passed over: another would be scored in its place."""
    for split, names in _SPLIT_NAMES.items():
        folders = (parent / name for parent in (root, root / "images") for name in names)
        if split not in found and (folder := next(filter(Path.is_dir, folders), None)):
            raise InputError(
                f"{folder} has no labels where they are looked for. Arrange them as {expected.format(split)}, "
                "or move that folder out of the dataset."
            )


def find_coco_files(root: Path, agnostic: bool) -> dict[str, tuple[Path, list[Path]]]:
    """Each split's annotation file, and the folders that may hold its images."""
    patterns = (_FOREGROUND_FILE, *_COCO_FILES) if agnostic else _COCO_FILES
    found = {}
    for split, names in _SPLIT_NAMES.items():
        places = ((root / pattern.format(name), name) for pattern in patterns for name in names)
        if place := next((place for place in places if place[0].is_file()), None):
            found[split] = place[0], [root / folder.format(place[1]) for folder in _COCO_IMAGES]
    return found
