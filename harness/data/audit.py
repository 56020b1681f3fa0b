"""The whole audit: the checks that come before training, every image decoded, and duplicates wherever they are."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from harness.data.check import Amounts, check_labels
from harness.data.declaration import FOLDERS
from harness.data.findings import Finding, Findings, Level
from harness.data.layouts import is_structure
from harness.data.model import IGNORE, Dataset
from harness.data.similar import Look, clusters, looks
from harness.data.splits import group_keys, original
from harness.errors import some


class _Image(NamedTuple):
    dataset: int
    split: str
    path: Path
    look: Look


@dataclass(frozen=True)
class Audit:
    dataset: Dataset
    findings: Findings
    amounts: Amounts

    @property
    def passed(self) -> bool:
        return all(each.level == "warning" for each in self.findings)

    @property
    def unit(self) -> str:
        size = self.dataset.protocols[0].size
        return "objects" if self.dataset.task == "instance" else f"pixels at {size}" if size else "pixels"

    @property
    def counts(self) -> dict[str, dict[str, int]]:
        """By split and class name."""
        names = dict(enumerate(self.dataset.classes))
        if self.dataset.task == "semantic" and any(own[IGNORE] for own in self.amounts.values()):
            names[IGNORE] = "(unlabelled)"
        return {split: {name: own[label] for label, name in names.items()} for split, own in self.amounts.items()}

    def plain(self) -> dict[str, Any]:
        dataset = self.dataset
        return {
            "name": dataset.name,
            "task": dataset.task,
            "classes": dataset.classes,
            "images": {name: len(split) for name, split in dataset.splits.items()},
            "official": dataset.official,
            "departures": dataset.departures,
            "unit": self.unit,
            "counts": self.counts,
            "findings": [{**vars(each), "files": list(map(str, each.files))} for each in self.findings],
        }


def _finding(level: Level, kind: str, scope: str, images: Sequence[_Image]) -> Finding:
    """One image of each split comes first, so that a long list shows where it reaches."""
    firsts = {(each.dataset, each.split): each.path for each in reversed(images)}
    files = tuple(dict.fromkeys([*reversed(firsts.values()), *(each.path for each in images)]))
    verb = "are the same file" if kind == "duplicate" else "look nearly the same"
    return Finding(level, f"{kind} {scope}", f"{some(files, 3)} {verb}.", files)


def _related(kind: str, members: Sequence[_Image]) -> Iterator[tuple[int, Finding]]:
    """What each dataset that has some of these images is told."""
    for number in sorted({each.dataset for each in members}):
        own = [each for each in members if each.dataset == number]
        if len(own) < len(members):
            yield number, _finding("warning", kind, "across datasets", members)
        if len(own if kind == "duplicate" else {each.look.digest for each in own}) > 1:
            if len({each.split for each in own}) > 1:
                yield number, _finding("leak", kind, "across splits", own)
            else:
                yield number, _finding("warning", kind, "within a split", own)


def _duplicates(images: Sequence[_Image]) -> Iterator[tuple[int, Finding]]:
    for cluster in clusters([each.look for each in images]):
        copies = defaultdict(list)
        for index in cluster:
            copies[images[index].look.digest].append(images[index])
        for same in copies.values():
            yield from _related("duplicate", same)
        if len(copies) > 1:
            yield from _related("near duplicate", [images[index] for index in cluster])


def _shared_groups(dataset: Dataset, found: Findings) -> None:
    """The declared groups, and Roboflow's altered copies of one image."""
    splits = [name for name, split in dataset.splits.items() for _ in split.samples]
    samples = [sample for split in dataset.splits.values() for sample in split.samples]
    sides = defaultdict(set)
    for name, sample in zip(splits, samples, strict=True):
        if ".rf." in sample.name:
            sides[f"{original(sample)}.rf.*"].add(name)
    with found.catching("split"):
        keys = group_keys(samples, dataset.groups) if dataset.groups and samples else None
        for name, key in zip(splits, keys or (), strict=False):
            # `train/images/dive1` and `test/images/dive1` are one dive.
            parts = [part for part in Path(key).parts if not is_structure(part)] if dataset.groups == FOLDERS else [key]
            if parts:
                sides["/".join(parts)].add(name)
    for key in sorted(key for key, names in sides.items() if len(names) > 1):
        message = f"the group {key} is in {' and '.join(sorted(sides[key]))}."
        found.append(Finding("leak", "group across splits", message))


def audit(datasets: Sequence[Dataset]) -> list[Audit]:
    """Of what `read_dataset` gives. They are also compared with one another."""
    audits, images = [], []
    for number, dataset in enumerate(datasets):
        checked, amounts = check_labels(dataset)
        found = Findings([*dataset.findings, *checked])
        named = {file for each in found if each.kind == "unreadable" for file in each.files}
        for name, split in dataset.splits.items():
            paths = [sample.image for sample in split.samples]
            for path, look in zip(paths, looks(paths), strict=True):
                if not look.fault:
                    images.append(_Image(number, name, path, look))
                elif path not in named:
                    found.error("unreadable", look.fault, path)
        _shared_groups(dataset, found)
        audits.append(Audit(dataset, found, amounts))
    for number, finding in _duplicates(images):
        audits[number].findings.append(finding)
    return audits
