"""Faults of a dataset that should stop a job before it trains."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

from harness.data.coco import object_rles
from harness.data.masks import read_truth, refuse_black_and_white, size_fault
from harness.data.model import Dataset, Sample
from harness.errors import InputError
from harness.hardware import cores

MOST_LISTED = 20


def _fault(dataset: Dataset, sample: Sample) -> str | None:
    try:
        if sample.size:
            object_rles(sample)
            return size_fault(sample, dataset, sample.size)
        read_truth(sample, dataset)
    except InputError as error:
        return str(error)
    return None


def check_dataset(dataset: Dataset) -> None:
    """Reads every label, and the header of every image."""
    samples = [sample for split in dataset.splits.values() for sample in split.samples]
    with ThreadPoolExecutor(min(8, cores())) as pool:
        faults = list(filter(None, pool.map(partial(_fault, dataset), samples)))
    if faults:
        more = [f"... and {len(faults) - MOST_LISTED} more"] * (len(faults) > MOST_LISTED)
        raise InputError("\n".join([f"the data given as {dataset.name} has faults:", *faults[:MOST_LISTED], *more]))
    for split in dataset.splits.values() if dataset.task == "semantic" else ():
        refuse_black_and_white(split, dataset)
