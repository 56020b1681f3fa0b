"""Seeded splits that keep each group, and each image's near duplicates, on one side."""

import os
import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from harness.data.declaration import FILE, FOLDERS, NO_GROUPS, Declaration
from harness.data.memo import remembered, stamp
from harness.data.model import Dataset, Sample, Split
from harness.data.similar import clusters, looks
from harness.errors import InputError, some
from harness.files import digest, read_record, write_record

RECORD = "harness-split.json"
SPLITS = ("train", "val", "test")
HIDDEN_TEST = "scored on the validation split in place of the test split"


def _name(text: str) -> str:
    """A copy to or from macOS may change how accents are encoded."""
    return unicodedata.normalize("NFC", text)


def _plain(text: str) -> str:
    """`Récif 1` is `recif_1`."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFD", text))).casefold()


def original(sample: Sample) -> str:
    """Roboflow names the altered copies of `a.jpg` `a_jpg.rf.HASH.jpg`."""
    return _name(sample.name).partition(".rf.")[0]


def group_keys(samples: Sequence[Sample], groups: str | None) -> list[str] | None:
    """The group of each. Unless the dataset says otherwise, images in several folders are grouped by those."""
    if groups == NO_GROUPS:
        return None
    if groups in (None, FOLDERS):
        folders = {folder: folder.absolute() for folder in {sample.image.parent for sample in samples}}
        top = os.path.commonpath(list(folders.values()))
        keys = {folder: _name(path.relative_to(top).as_posix()) for folder, path in folders.items()}
        return [keys[sample.image.parent] for sample in samples] if groups or len(keys) > 1 else None
    matches = [re.search(_name(groups or ""), _name(sample.name)) for sample in samples]
    if strays := [sample.name for sample, match in zip(samples, matches, strict=True) if not match]:
        raise InputError(f"groups: the pattern {groups} does not match {some(strays)}. Mend it, or rename them.")
    return [match[min(1, match.re.groups)] or "" for match in matches if match]


def _together(samples: Sequence[Sample], groups: str | None, seed: int = 0) -> list[list[int]]:
    """Shuffled by each one's own name or group, so that new images leave the others in their order."""
    paths, names = [sample.image for sample in samples], list(map(original, samples))
    keys = [[name if ".rf." in samples[n].name else f"/{n}" for n, name in enumerate(names)]]
    keys += filter(None, [group_keys(samples, groups)])
    found = remembered(lambda: clusters(looks(paths), *keys), "clusters", stamp(paths), keys)
    lots = list(map(_plain, keys[1] if keys[1:] else (path.stem.partition(".rf.")[0] for path in paths)))
    return sorted(found, key=lambda own: (digest([seed, min(lots[n] for n in own)]), min(names[n] for n in own)))


def _deal(dataset: Dataset, split: Split, shares: Mapping[str, float], seed: int) -> list[str]:
    """The split of each sample: as near to `shares` as whole clusters come, and the rest for training."""
    waiting = _together(split.samples, dataset.groups, seed)
    if len(waiting) < 2:
        raise InputError(
            f"{dataset.name} cannot be split: its {len(split)} images are all of one group, or near duplicates of "
            f"one another. Add other scenes, change `groups` in {FILE}, or split the images yourself."
        )
    wanted = [name for name, share in shares.items() if share][: len(waiting) - 1]
    places = ["train"] * len(split)
    for turn, name in enumerate(wanted):
        room, spare = shares[name] * len(split), len(waiting) - len(wanted) + turn
        taken: list[list[int]] = []
        for cluster in waiting:
            if len(cluster) < 2 * room and len(taken) < spare:
                taken.append(cluster)
                room -= len(cluster)
        for cluster in taken or [min(waiting, key=len)]:
            for index in cluster:
                places[index] = name
        waiting = [cluster for cluster in waiting if places[cluster[0]] == "train"]
    return places


def _parts(split: Split, places: Sequence[str]) -> dict[str, Split]:
    parts = {name: tuple(s for s, its in zip(split.samples, places, strict=True) if its == name) for name in SPLITS}
    return {name: Split(samples, split.category_ids) for name, samples in parts.items() if samples}


def _recorded(dataset: Dataset, split: Split, path: Path, rule: dict[str, Any]) -> list[str] | None:
    """An image that came later joins its group or its near duplicates, and otherwise trains."""
    if not (record := read_record(path)):
        return None
    if record.get("rule") != rule:
        raise InputError(f"{path} was drawn by another rule than {FILE} gives now. Delete it to split anew.")
    known = {_name(name): place for place in SPLITS for name in record.get(place, ())}
    places = [known.get(_name(sample.name), "") for sample in split.samples]
    for cluster in () if all(places) else _together(split.samples, dataset.groups):
        sides = {places[index] for index in cluster} - {""}
        if new := [index for index in cluster if not places[index]]:
            if len(sides) > 1:
                names = some([split.samples[index].name for index in new])
                raise InputError(
                    f"the new images {names} belong with more than one split. Delete {path} to split anew."
                )
            for index in new:
                places[index] = min(sides, default="train")
    if not {"train", "test"} <= set(places):
        raise InputError(f"{path} names none of the training images, or none of the test images. Delete it.")
    return places


def with_drawn_split(dataset: Dataset, declaration: Declaration, folder: Path) -> Dataset:
    """For data of one split. A record in `folder` decides, where there is one."""
    [whole] = dataset.splits.values()
    rule = declaration.model_dump(include={"seed", "val", "test", "groups"})
    shares = {"test": declaration.test, "val": declaration.val}
    places = _recorded(dataset, whole, folder / RECORD, rule) or _deal(dataset, whole, shares, declaration.seed)
    return replace(dataset, splits=_parts(whole, places), drawn=rule)


def record_split(dataset: Dataset, path: Path) -> None:
    names = {name: [sample.name for sample in split.samples] for name, split in dataset.splits.items()}
    write_record(path, {"rule": dataset.drawn, **names})


def with_holdout(dataset: Dataset, fraction: float) -> Dataset:
    """Carve a validation split from training, where there is none: the same one for every method and seed."""
    if not fraction or "val" in dataset.splits:
        return dataset
    train = dataset.splits["train"]
    parts = _parts(train, _deal(dataset, train, {"val": fraction}, 0))
    departure = f"{len(parts['val'])} training images held out for validation"
    return replace(dataset, splits={**dataset.splits, **parts}, departures=(*dataset.departures, departure))


def with_hidden_test(dataset: Dataset) -> Dataset:
    """The validation split takes the test split's place too."""
    if "val" not in dataset.splits:
        raise InputError(f"hide_test scores on the validation split, and {dataset.name} has none. Add --holdout 0.15.")
    splits = dataset.splits | {"test": dataset.splits["val"]}
    return replace(dataset, splits=splits, departures=(*dataset.departures, HIDDEN_TEST))


def without_test_copies(dataset: Dataset) -> Dataset:
    """Leave out of the other splits each image that is a copy or a near duplicate of a test image."""
    every = [(name, sample) for name, split in dataset.splits.items() for sample in split.samples]
    sets = _together([sample for _, sample in every], NO_GROUPS)
    leaked = {every[index][1].image for own in sets if any(every[n][0] == "test" for n in own) for index in own}
    splits = {
        name: split
        if name == "test"
        else replace(split, samples=tuple(s for s in split.samples if s.image not in leaked))
        for name, split in dataset.splits.items()
    }
    if not splits["train"]:
        raise InputError(f"every training image of {dataset.name} duplicates a test image. Split it by scene.")
    if not (count := len(every) - sum(map(len, splits.values()))):
        return dataset
    departure = f"{count} copies and near duplicates of test images left out of training"
    kept = {name: split for name, split in splits.items() if split}
    return replace(dataset, splits=kept, departures=(*dataset.departures, departure))
