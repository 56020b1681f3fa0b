"""The truth that a user names: a COCO file, a folder of masks, or a dataset."""

from dataclasses import replace
from pathlib import Path

from harness.data import coco
from harness.data.catalog import OFFICIAL, Labels, official_labels
from harness.data.home import data_folder, kept_names
from harness.data.listing import MASK_SUFFIXES, files_by_stem
from harness.data.model import FOREGROUND, Dataset, Sample, Split
from harness.errors import InputError, unknown
from harness.method import Task


def coco_truth(path: Path, agnostic: bool) -> Dataset:
    """A COCO file as the test split of a dataset without images."""
    file = coco.read_coco(path)
    classes = (FOREGROUND,) if agnostic else coco.class_names([file])
    return Dataset(path.name, "instance", classes, {"test": coco.make_split(file, path, path.parent, classes)})


def mask_truth(folder: Path, labels: Labels) -> Dataset:
    """A folder of masks, of colours or indices, as the test split of a dataset without images."""
    samples = tuple(Sample(name, path, path) for name, path in files_by_stem(folder, MASK_SUFFIXES).items())
    coding = replace(labels.coding, always_colour=False)
    return Dataset(folder.name, "semantic", labels.classes, {"test": Split(samples)}, coding, labels.protocols)


def _find(
    path: Path | None, name: str | None, count: int | None, classes: str, data: dict[str, Path], task: Task | None
) -> Dataset:
    if name and count:
        raise InputError("give either --dataset or --classes.")
    if name and name not in (known := [*OFFICIAL, *data, *kept_names()]):
        raise InputError(f"--dataset: {unknown('dataset', name, known)}")
    named = not path
    if not path:
        if not name:
            raise InputError("name the truth with --truth PATH, or with --dataset NAME --data NAME=FOLDER.")
        path = data_folder(name, data)
    if not path.exists():
        raise InputError(f"{path} does not exist. Give a COCO JSON file or a folder of masks as --truth.")
    if path.is_file() and not count:
        return coco_truth(path, classes == "agnostic")
    from harness.data.find import open_dataset  # These two take longer to import than a small file to score.
    from harness.data.load import holds_dataset

    if count and (path.is_file() or holds_dataset(path)):
        raise InputError(f"--classes is for a plain folder of masks, and {path} names its own. Leave it out.")
    if named or holds_dataset(path):
        return open_dataset(name, path, None if name in OFFICIAL else task, classes)
    labels = Labels(tuple(map(str, range(count)))) if count else official_labels(name or "", classes)
    if not labels.classes:
        raise InputError(
            f"{path} is a folder of masks. Say what they hold with --dataset suim, --dataset dut or --classes N."
        )
    return mask_truth(path, labels)


def load_truth(
    truth: Path | None = None,
    dataset: str | None = None,
    classes: int | None = None,
    class_agnostic: bool = False,
    all_classes: bool = False,
    data: dict[str, Path] | None = None,
    coco_results: bool = False,
) -> Dataset:
    """From the flags of `harness score`. Of a dataset with both kinds of labels, `coco_results` gets the instances."""
    kind = "agnostic" if class_agnostic else "all" if all_classes else "default"
    loaded = _find(truth, dataset, classes, kind, data or {}, "instance" if coco_results else None)
    if class_agnostic and loaded.task == "semantic":
        raise InputError("--class-agnostic is for COCO instances, and this truth is masks. Leave it out.")
    return loaded
