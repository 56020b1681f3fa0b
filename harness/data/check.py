"""The cheap checks, which stop a job before it trains. They read every label, and the ends of every image file."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from hotcoco import mask as rle
from PIL import Image

from harness.data import masks
from harness.data.coco import object_rles
from harness.data.declaration import FILE
from harness.data.findings import Findings, errors, print_warning, refuse_errors
from harness.data.images import opened, refuse_truncated, resize_labels, upright_size
from harness.data.legend import shuffled_palettes
from harness.data.memo import remembered
from harness.data.model import IGNORE, Dataset, Sample
from harness.data.parallel import in_threads
from harness.errors import some
from harness.recipe import Size

Amounts = dict[str, Counter[int]]
"""By split and class: its objects, or its pixels at the size at which they are scored."""


@dataclass
class _Read:
    found: Findings = field(default_factory=Findings)
    amounts: Counter[int] = field(default_factory=Counter)
    palette: dict[int, int] = field(default_factory=dict)


def _objects(sample: Sample, size: Size | None, dataset: Dataset, read: _Read) -> None:
    assert sample.size
    if size and (fault := masks.size_fault(sample, dataset, sample.size, size)):
        read.found.error("size mismatch", fault, sample.image)
    with read.found.catching("broken polygon", sample.image):
        if empty := sum(not rle.area(mask) for mask in object_rles(sample)):
            message = (
                f"{sample.listed_in}: {sample.name} has objects that cover no pixel ({empty}), so none finds them."
            )
            read.found.warn("broken polygon", message, sample.image)
    read.amounts.update(each.label for each in sample.objects if not each.crowd)


def _mask(sample: Sample, path: Path, size: Size | None, dataset: Dataset, read: _Read) -> None:
    found, image, labels = read.found, None, None
    with found.catching("unreadable", path):
        image = masks.load_mask(path)
    if not image:
        return
    if not (dataset.coding.corners or dataset.coding.colours):
        read.palette = masks.used_palette(image)
    with found.catching("unknown class", path):
        labels = masks.true_labels(image, path, dataset)
    if labels is None or not size:
        return
    if impure := masks.impure_pixels(image, dataset.coding):
        cure = "Each channel is cut at half range" if dataset.coding.corners else "Those far from any are unlabelled"
        found.warn("impure colours", f"{path} has {impure:,} pixels of no class's exact colour. {cure}.", path)
    with found.catching("size mismatch", path):
        labels = masks.aligned(labels, sample, dataset, size)
        if image.width == size.width and (spare := image.height - size.height):
            found.warn("tall mask", f"{path} is {spare} rows taller than its image. They are dropped.", path)
        counts = Image.fromarray(resize_labels(labels, dataset.protocols[0].size or size)).histogram()
        read.amounts.update({label: count for label, count in enumerate(counts) if count})


def _read(dataset: Dataset, sample: Sample) -> _Read:
    read, size = _Read(), None
    with read.found.catching("unreadable", sample.image), opened(sample.image) as image:
        size = upright_size(image)
        refuse_truncated(image, sample.image)
    if sample.mask:
        _mask(sample, sample.mask, size, dataset, read)
    else:
        _objects(sample, size, dataset, read)
    return read


def _check_classes(dataset: Dataset, name: str, amounts: Counter[int], found: Findings) -> None:
    split = dataset.splits[name]
    if dataset.task == "semantic" and amounts.keys() == {0, IGNORE} and not errors(found):
        with found.catching("unknown class"):
            masks.refuse_black_and_white(split, dataset)
    if not amounts and any(each.crowd for sample in split.samples for each in sample.objects):
        message = f"every object in {split.samples[0].listed_in} is a crowd, or unlabelled."
        found.error("crowd", f"{message} If they are single objects, write `crowd: false` in {FILE}.")
    elif missing := [title for label, title in enumerate(dataset.classes) if not amounts[label]]:
        found.warn("missing class", f"the {name} split of {dataset.name} has no {some(missing, 12)}.")


def _samples(dataset: Dataset) -> Iterator[tuple[str, Sample]]:
    return ((name, sample) for name, split in dataset.splits.items() for sample in split.samples)


def check_labels(dataset: Dataset) -> tuple[Findings, Amounts]:
    found, entries = Findings(), set[tuple[int, int]]()
    amounts: Amounts = {name: Counter() for name in dataset.splits}
    reads = in_threads(partial(_read, dataset), [sample for _, sample in _samples(dataset)], "checking labels")
    for (name, _), read in zip(_samples(dataset), reads, strict=True):
        found += read.found
        amounts[name].update(read.amounts)
        entries.update(read.palette.items())
    if shuffled_palettes(entries):
        message = f"the masks of {dataset.name} have palettes that number the same colours in different ways."
        found.error("unknown class", f"{message} Give each class its colour in {FILE}, or save them as greyscale.")
    for name in dataset.splits:
        _check_classes(dataset, name, amounts[name], found)
    return found, amounts


def check_dataset(dataset: Dataset) -> None:
    """Raises all errors at once. A pass is remembered until a file changes."""

    def check() -> bool:
        found, _ = check_labels(dataset)
        refuse_errors(dataset.name, found)
        for each in found:
            if each.kind == "missing class" and not dataset.generated:
                print_warning(each.message)
        return True

    stamps = (split.stamp for split in dataset.splits.values())
    remembered(check, "check", dataset.classes, dataset.coding.plain(), *stamps)
