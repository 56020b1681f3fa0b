"""The truth that a user names: a COCO file, a folder of masks, or a dataset."""

from dataclasses import replace
from pathlib import Path

from harness.data import coco
from harness.data.catalog import OFFICIAL, Labels, official_labels
from harness.data.layouts import MASK_SUFFIXES, files_by_stem, find_coco_files, find_mask_splits
from harness.data.load import data_folder, load_dataset
from harness.data.model import FOREGROUND, Dataset, Sample, Split
from harness.errors import InputError, unknown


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


def _find(path: Path | None, name: str | None, count: int | None, classes: str, data: dict[str, Path]) -> Dataset:
    if name and count:
        raise InputError("give either --dataset or --classes.")
    if name and name not in OFFICIAL and name not in data:
        raise InputError(f"--dataset: {unknown('dataset', name, OFFICIAL)}")
    if not path:
        if not name:
            raise InputError("name the truth with --truth PATH, or with --dataset NAME --data NAME=FOLDER.")
        path = data_folder(name, data)
    if not path.exists():
        raise InputError(f"{path} does not exist. Give a COCO JSON file or a folder of masks as --truth.")
    if count and (path.is_file() or find_coco_files(path, False) or find_mask_splits(path)):
        raise InputError(f"--classes is for a plain folder of masks, and {path} names its own. Leave it out.")
    if path.is_file():
        return coco_truth(path, classes == "agnostic")
    if name in OFFICIAL and name in data:
        return load_dataset(name, OFFICIAL[name].task, path, classes)
    if find_coco_files(path, False) and (classes == "agnostic" or not find_mask_splits(path)):
        return load_dataset(name or path.name, "instance", path, classes)
    if find_mask_splits(path):
        return load_dataset(name or path.name, "semantic", path, classes)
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
) -> Dataset:
    """From the flags of `harness score`."""
    kind = "agnostic" if class_agnostic else "all" if all_classes else "default"
    loaded = _find(truth, dataset, classes, kind, data or {})
    if class_agnostic and loaded.task == "semantic":
        raise InputError("--class-agnostic is for COCO instances, and this truth is masks. Leave it out.")
    return loaded
