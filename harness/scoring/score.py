"""Scoring a dataset's split, or truth that a user names by its path."""

from dataclasses import replace
from pathlib import Path

from harness.data import coco
from harness.data.catalog import Labels
from harness.data.layouts import MASK_SUFFIXES, files_by_stem
from harness.data.model import FOREGROUND, Dataset, Sample, Split
from harness.scoring.instance import score_instances
from harness.scoring.scores import Scores
from harness.scoring.semantic import score_masks


def score(dataset: Dataset, split: str, predictions: Path) -> Scores:
    scorer = score_masks if dataset.task == "semantic" else score_instances
    return scorer(dataset, dataset.splits[split], predictions)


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
