"""Reading a dataset of masks."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from harness.data.catalog import OFFICIAL, Labels
from harness.data.coco import repeated
from harness.data.declaration import FILE, Declaration
from harness.data.findings import Findings
from harness.data.layouts import Place, pairs
from harness.data.legend import inferred_legend, listed_legend, to_coding
from harness.data.model import IGNORE, Dataset, Sample, Split
from harness.errors import InputError, some


def read_semantic(
    name: str, root: Path, places: Sequence[Place], labels: Labels, declaration: Declaration, found: Findings
) -> Dataset:
    """`labels` are those of the official dataset of this name, which hold unless the folder lists others."""
    samples: dict[str, list[Sample]] = {}
    for place in places:
        samples.setdefault(place.split, []).extend(pairs(place, found))
    for own in samples.values():
        if twice := repeated(sample.name for sample in own):
            found.error("repeated id", f"{root} has several images that go by {some(twice)}. Rename them.", root)
    splits = {split: Split(tuple(own)) for split, own in samples.items()}
    legend = declaration.classes or listed_legend(root, places)
    if labels.classes:
        known = [each.classes for each in (OFFICIAL[name].labels, OFFICIAL[name].all_labels) if each]
        if not legend or any(legend == {title: value for value, title in enumerate(each)} for each in known):
            return _official(name, root, splits, labels)
    masks = [sample.mask for own in samples.values() for sample in own if sample.mask]
    if not legend and not masks:  # No image has found its mask, which the findings say.
        return Dataset(name, "semantic", (), splits)
    legend = legend or inferred_legend(root, masks, declaration.unlabelled)
    if not 2 <= len(legend) <= IGNORE:
        raise InputError(f"{root} must have from 2 to {IGNORE} classes. Name them in {FILE}, the background too.")
    return Dataset(name, "semantic", tuple(legend), splits, to_coding(legend))


def _official(name: str, root: Path, splits: dict[str, Split], labels: Labels) -> Dataset:
    coding = labels.coding
    if (root / "annotations").is_dir():  # The UWSegFormer authors' prepared copies hold indices.
        if labels is not OFFICIAL[name].labels:
            raise InputError(f"{root} holds merged classes. For `classes: all`, give the dataset's original folder.")
        coding = replace(coding, always_colour=False)
    return Dataset(name, "semantic", labels.classes, splits, coding, labels.protocols)
