"""From a name and a folder to a dataset."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from harness.data import declaration, layouts
from harness.data.catalog import OFFICIAL, UNOFFICIAL_MARK, Labels, official_labels
from harness.data.check import check_labels
from harness.data.declaration import Declaration, read_declaration
from harness.data.findings import Findings, errors, print_warning, refuse_errors
from harness.data.home import data_folder as data_folder
from harness.data.instance import read_instance
from harness.data.layouts import UNSPLIT, Place
from harness.data.listing import subfolders
from harness.data.model import FOREGROUND, GENERATED_MARK, Dataset, class_key
from harness.data.relabel import relabelled
from harness.data.semantic import read_semantic
from harness.data.splits import with_drawn_split
from harness.data.yolo import find_yolo
from harness.errors import InputError
from harness.method import Task

_EXPECTED = {"semantic": "{0}/images and {0}/masks", "instance": "annotations/{0}.json and {0}/images"}
_FORMS = {"semantic": "images/ and masks/", "instance": "images with a COCO file, or images/ and YOLO labels/"}
_MOST_WRAPPINGS = 4


def _nested(name: str, root: Path) -> list[Path]:
    """The root and the folders that it wraps. Of several, that which has the dataset's name."""
    folders = [root]
    while len(folders) <= _MOST_WRAPPINGS:
        inner = subfolders(folders[-1])
        inner = [each for each in inner if len(inner) == 1 or each.name.casefold() == name.casefold()]
        if len(inner) != 1:
            break
        folders += inner
    return folders


def _survey(folders: list[Path], tasks: list[Task], agnostic: bool) -> tuple[Task, Path, list[Place]] | None:
    finders: dict[Task, list[Callable[[Path], list[Place]]]] = {
        "semantic": [layouts.find_mask_splits],
        "instance": [partial(layouts.find_coco_files, agnostic=agnostic), find_yolo],
    }
    ways = [(folder, task, find) for folder in folders for task in tasks for find in finders[task]]
    for folder, task, find in ways:
        if places := find(folder):
            return task, folder, places
    for folder, task, find in ways:
        if places := layouts.find_parts(folder, find):
            return task, folder, places
    return None


def holds_dataset(root: Path) -> bool:
    """Whether a folder has images with labels, in any layout."""
    return root.is_dir() and bool(_survey(_nested(root.name, root), ["semantic", "instance"], False))


def declared_in(name: str, root: Path) -> Path:
    """The folder that holds the dataset's declaration, and the record of its split."""
    return next((each for each in _nested(name, root) if (each / declaration.FILE).exists()), root)


def read_dataset(name: str, task: Task | None, root: Path, classes: str = "default") -> Dataset:
    """As `load_dataset`, but what is wrong with single files is left in `findings`, and those files are left out."""
    if not root.is_dir():
        raise InputError(f"{root} is not a folder. Give the dataset's folder; `harness data add` takes an archive.")
    folders, top = _nested(name, root), declared_in(name, root)
    declared, agnostic, found = read_declaration(top), classes == "agnostic", Findings()
    task = task or declared.task or (OFFICIAL[name].task if name in OFFICIAL else "instance" if agnostic else None)
    tasks: list[Task] = [task] if task else ["semantic", "instance"]
    if not (surveyed := _survey(folders, tasks, agnostic)):
        kind, forms = f"{task} dataset" if task else "dataset", ", or ".join(_FORMS[each] for each in tasks)
        split = _EXPECTED[tasks[0]].format("train")
        raise InputError(f"{root} holds no {kind}. It needs {forms}. A split goes in {split}.")
    task, folder, places = surveyed
    named = {place.split for place in places}
    if UNSPLIT not in named:
        layouts.refuse_unlabelled_splits(folder, named, _EXPECTED[task])
        if "train" not in named:
            raise InputError(f"{folder} has no train split. Add it beside the other.")
    generated = (folder / GENERATED_MARK).exists()
    labels = Labels() if generated else official_labels(name, classes)
    if task == "semantic":
        read = read_semantic(name, folder, places, labels, declared, found)
    elif declared.classes:
        raise InputError(f"{top / declaration.FILE}: `classes` is for masks. Rename objects' classes with `merge`.")
    else:
        read = read_instance(name, folder, places, agnostic and not (declared.unlabelled or declared.merge), found)
    dataset = replace(relabelled(read, declared, agnostic), generated=generated, groups=declared.groups)
    if len(named) == 1 and not errors(found):
        with found.catching("split"):
            dataset = with_drawn_split(dataset, declared, top)
    splits = dict(dataset.splits)
    if tests_on_val := "test" not in splits and "val" in splits:
        splits["test"] = splits.pop("val")
    dataset = replace(dataset, splits=splits, tests_on_val=tests_on_val, findings=tuple(found))
    departures = _departures(dataset, labels, declared, any((each / UNOFFICIAL_MARK).exists() for each in folders))
    return replace(dataset, departures=departures, official=name in OFFICIAL and not departures)


def load_dataset(name: str, task: Task | None, root: Path, classes: str = "default") -> Dataset:
    """`classes` is the setting of that name. Where there is no test split, the validation split takes its place."""
    dataset = read_dataset(name, task, root, classes)
    if errors(dataset.findings):
        refuse_errors(name, [*dataset.findings, *check_labels(dataset)[0]])
    for finding in dataset.findings:
        print_warning(finding.message)
    return dataset


def _departures(dataset: Dataset, labels: Labels, declared: Declaration, unofficial: bool) -> tuple[str, ...]:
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
    if dataset.classes != (FOREGROUND,) and not (same_classes if labels.classes else len(dataset.classes) == 1):
        found.append(f"other classes than {official.title}'s")
    elif declared.unlabelled or declared.merge or declared.classes or not declared.crowd:
        found.append(f"other labels than {official.title}'s, by its {declaration.FILE}")
    if dataset.drawn:
        found.append(f"other splits than {official.title}'s")
    if unofficial:
        found.append(f"an unofficial copy, from another source than {official.title}'s authors")
    return tuple(found)
