"""Reading a dataset of objects, from COCO files or YOLO labels."""

import unicodedata
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from harness.data import coco, yolo
from harness.data.findings import Findings
from harness.data.layouts import Place
from harness.data.listing import is_clutter
from harness.data.model import FOREGROUND, Dataset, Sample, Split


def _folded(path: Path) -> list[str]:
    """From the file's name upwards, as Windows and macOS compare names."""
    return [unicodedata.normalize("NFC", part).casefold() for part in reversed(path.parts)]


def _shared_tail(one: Sequence[str], other: Sequence[str]) -> int:
    return next((n for n, (a, b) in enumerate(zip(one, other, strict=False)) if a != b), min(len(one), len(other)))


def _located(split: Split, folder: Path, place: Place, found: Findings) -> Split:
    """A name may be a path on the machine that labelled it. The one file whose path ends most like it is meant."""
    lost = {n for n, sample in enumerate(split.samples) if sample.name[:1] == "/" or not sample.image.is_file()}
    if not lost:
        return split
    files: dict[str, list[Path]] = {}
    for path in folder.rglob("*"):
        if not any(map(is_clutter, path.relative_to(folder).parts)):
            files.setdefault(_folded(path)[0], []).append(path)
    taken = {sample.image for number, sample in enumerate(split.samples) if number not in lost}
    samples = []
    for number, sample in enumerate(split.samples):
        if number in lost:
            wanted = _folded(Path(sample.name)) or [""]
            tails = {path: _shared_tail(_folded(path), wanted) for path in files.get(wanted[0], ())}
            longest = max(tails.values(), default=0)
            best = [path for path, length in tails.items() if length == longest]
            if len(best) == 1 and best[0] not in taken:
                sample = replace(sample, image=best[0])
                taken.add(sample.image)
            elif not sample.image.is_file():
                cause = f"could be any of {len(best)} files in {folder}" if best[1:] else f"{folder} lacks"
                message = f"{place.labels} lists the image {sample.name}, which {cause}. Add it there, or unlist it."
                found.error("unpaired", message, sample.image)
                continue
        samples.append(sample)
    return replace(split, samples=tuple(samples))


def _image_folder(file: coco.CocoFile, place: Place) -> Path:
    first = [image["file_name"].replace("\\", "/") for image in file["images"][:20]]
    folders = [folder for folder in place.images if folder.is_dir()]
    return max(folders, key=lambda folder: sum((folder / name).is_file() for name in first))


def _joined(parts: dict[str, Split], classes: int) -> Split:
    """Each part numbers its images and categories for itself, so the whole is numbered anew."""
    named: list[tuple[str, Sample]] = [(part, sample) for part, split in parts.items() for sample in split.samples]
    samples = (replace(sample, name=f"{part}/{sample.name}", id=id) for id, (part, sample) in enumerate(named, 1))
    return Split(tuple(samples), tuple(range(1, classes + 1)))


def read_instance(name: str, root: Path, places: Sequence[Place], agnostic: bool, found: Findings) -> Dataset:
    files = {}
    for place in places:
        with found.catching("unreadable", place.labels):
            if place.labels.is_file():
                files[place] = coco.read_coco(place.labels, found)
            else:
                files[place] = yolo.read_yolo(place, yolo.class_names([root / place.part, root]), found)
    for file in files.values():
        parents = coco.empty_parents(file)
        file["categories"] = [each for each in file["categories"] if each not in parents] or parents
    classes = (FOREGROUND,) if agnostic else coco.class_names(list(files.values()))
    splits = {}
    for place, file in files.items():
        folder, scored = _image_folder(file, place), place.split != "train" or len(places) == 1
        split = coco.make_split(file, place.labels, folder, classes, scored, found)
        splits[place.part or place.split] = _located(split, folder, place, found)
    return Dataset(
        name, "instance", classes, {places[0].split: _joined(splits, len(classes))} if places[0].part else splits
    )
