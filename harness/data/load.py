"""From a name and a folder to a dataset."""

import os
import random
from dataclasses import replace
from pathlib import Path

from harness.data import coco, layouts
from harness.data.catalog import GENERATED, OFFICIAL, Labels, official_labels
from harness.data.model import FOREGROUND, GENERATED_MARK, IGNORE, Dataset, Split, class_key
from harness.errors import BlockedError, InputError, some, unknown
from harness.files import file_digest
from harness.method import Task


def data_folder(name: str, given: dict[str, Path]) -> Path:
    """From `--data`, or else the folder of that name in `$HARNESS_DATA` or `data`."""
    usual = Path(os.environ.get("HARNESS_DATA", "data")) / name
    if name in given or usual.is_dir():
        return given.get(name, usual)
    if name in OFFICIAL:
        source = f"Download it from {OFFICIAL[name].url}, unpack it, and"
        raise BlockedError(f"the dataset {OFFICIAL[name].title} is missing. {source} add --data {name}=FOLDER.")
    hint = unknown("dataset", name, [*OFFICIAL, GENERATED])
    raise BlockedError(f"{hint} For data of your own, add --data {name}=FOLDER.")


def load_dataset(name: str, task: Task, root: Path, classes: str = "default") -> Dataset:
    """`classes` is the setting of that name. Where there is no test split, the validation split takes its place."""
    if not root.is_dir():
        raise InputError(f"{root} is not a folder. Give the unpacked dataset as --data {name}=FOLDER.")
    expected = "{0}/images and {0}/masks" if task == "semantic" else "annotations/{0}.json and {0}/images"
    inner = [path for path in layouts.visible(root) if path.is_dir()]
    for folder in [root, *inner] if len(inner) == 1 else [root]:  # Archives often unpack into one more folder.
        generated = (folder / GENERATED_MARK).exists()
        labels = Labels() if generated else official_labels(name, classes)
        dataset = _semantic(name, folder, labels) if task == "semantic" else _instance(name, folder, classes)
        if dataset:
            break
    else:
        raise InputError(
            f"{root} holds no {task} dataset. It needs {expected.format('train')}, and the same for test or val."
        )
    splits = dict(dataset.splits)
    layouts.refuse_unlabelled_splits(folder, splits, expected)
    if tests_on_val := "test" not in splits and "val" in splits:
        splits["test"] = splits.pop("val")
    if missing := {"train", "test"} - splits.keys():
        raise InputError(f"{folder} has no {' or '.join(sorted(missing))} split. Add it beside the other.")
    dataset = replace(dataset, splits=splits, generated=generated, tests_on_val=tests_on_val)
    return replace(dataset, departures=_departures(dataset, labels))


def _semantic(name: str, root: Path, labels: Labels) -> Dataset | None:
    splits = layouts.find_mask_splits(root)
    if not splits:
        return None
    listed = root / "classes.txt"
    if listed.is_file():
        classes = tuple(layouts.read_lines(listed))
        if not 2 <= len(classes) <= IGNORE or len(set(classes)) < len(classes):
            raise InputError(f"{listed} must name from 2 to {IGNORE} different classes, one a line.")
        official = OFFICIAL.get(name) if labels.classes else None
        known = [each.classes for each in (official.labels, official.all_labels) if each] if official else []
        if classes not in known:
            return Dataset(name, "semantic", classes, splits)
    if not labels.classes:
        raise InputError(
            f"{listed} is missing. Write the class names there, one a line, starting with that of index 0."
        )
    coding = labels.coding
    if (root / "annotations").is_dir():  # The UWSegFormer authors' prepared copies hold indices.
        if labels is not OFFICIAL[name].labels:
            raise InputError(f"{root} holds merged classes. For `classes: all`, give the dataset's original folder.")
        coding = replace(coding, always_colour=False)
    return Dataset(name, "semantic", labels.classes, splits, coding, labels.protocols)


def _instance(name: str, root: Path, classes: str) -> Dataset | None:
    places = layouts.find_coco_files(root, classes == "agnostic")
    if not places:
        return None
    files = {split: coco.read_coco(path) for split, (path, _) in places.items()}
    names = (FOREGROUND,) if classes == "agnostic" else coco.class_names(list(files.values()))
    splits = {}
    for split, (path, folders) in places.items():
        first = [image["file_name"].replace("\\", "/") for image in files[split]["images"][:20]]
        folder = max(folders, key=lambda folder: sum((folder / file).is_file() for file in first))
        splits[split] = coco.make_split(files[split], path, folder, names, scored=split != "train")
        if missing := [sample.name for sample in splits[split].samples if not sample.image.is_file()]:
            raise InputError(f"{path} lists images that {folder} lacks: {some(missing)}. Add them, or unlist them.")
    return Dataset(name, "instance", names, splits)


def _departures(dataset: Dataset, labels: Labels) -> tuple[str, ...]:
    if dataset.generated:
        return ("generated data",)
    if dataset.name not in OFFICIAL:
        return ()
    official = OFFICIAL[dataset.name]
    sizes = {split: len(samples) for split, samples in dataset.splits.items()}
    sizes["all"] = sum(sizes.values())
    found = [
        f"{sizes.get(split, 0):,} {'' if split == 'all' else split + ' '}images, where {official.title} has {size:,}"
        for split, size in official.sizes.items()
        if sizes.get(split, 0) != size
    ]
    same_classes = set(map(class_key, dataset.classes)) == set(map(class_key, labels.classes))
    if labels.classes and dataset.classes != (FOREGROUND,) and not same_classes:
        found.append(f"other classes than {official.title}'s")
    return tuple(found)


def with_holdout(dataset: Dataset, fraction: float) -> Dataset:
    """Carve a validation split from training, where there is none: the same one for every method and seed."""
    if not fraction or "val" in dataset.splits:
        return dataset
    train = dataset.splits["train"]
    content = [file_digest(sample.image) for sample in train.samples]  # Copies of one image stay together.
    distinct = sorted(set(content))
    if len(distinct) < 2:
        raise InputError(f"{dataset.name} has too few training images for --holdout. Leave it out.")
    count = min(max(1, round(fraction * len(distinct))), len(distinct) - 1)
    held = set(random.Random(0).sample(distinct, count))
    parts = {
        split: Split(
            tuple(s for s, c in zip(train.samples, content, strict=True) if (c in held) == out), train.category_ids
        )
        for split, out in (("train", False), ("val", True))
    }
    departure = f"{len(parts['val'])} training images held out for validation"
    return replace(dataset, splits={**dataset.splits, **parts}, departures=(*dataset.departures, departure))
