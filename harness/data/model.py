"""A dataset in memory: paths and annotations, never pixels."""

import marshal
import re
import unicodedata
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import xxhash

from harness.data.memo import remembered, stamp
from harness.files import digest, file_digest
from harness.method import Task
from harness.recipe import Size

if TYPE_CHECKING:
    from harness.data.findings import Finding

IGNORE = 255
"""The label of pixels that no loss and no score counts."""
FOREGROUND = "foreground"
"""The one class of class-agnostic data."""
GENERATED_MARK = "GENERATED.txt"
"""A file that keeps generated data labelled as such, wherever it is copied and whatever it is called."""


def class_key(name: str) -> str:
    """What two spellings of one class share: `Wrecks/ruins` is `wrecks-ruins`."""
    return re.sub(r"[\s/_-]+", " ", unicodedata.normalize("NFC", name)).strip().casefold()


@dataclass(frozen=True)
class Annotation:
    label: int
    segmentation: Any
    """COCO polygons or RLE."""
    area: float | None = None
    crowd: bool = False


@dataclass(frozen=True)
class Sample:
    name: str
    image: Path
    mask: Path | None = None
    id: int | str = 0
    size: Size | None = None
    """As a COCO file states it."""
    objects: tuple[Annotation, ...] = ()
    listed_in: Path | None = None

    @property
    def plain_objects(self) -> list[tuple[Any, ...]]:
        return [(each.label, each.segmentation, each.area, each.crowd) for each in self.objects]

    @cached_property
    def fingerprint(self) -> str:
        files = file_digest(self.image), self.mask and file_digest(self.mask)
        return digest([self.name, self.id, *files, self.plain_objects])


@dataclass(frozen=True)
class Coding:
    """How mask files stand for classes."""

    corners: tuple[int | None, ...] | None = None
    """The class of each colour 4R + 2G + B, with each channel cut at half range. None: colour masks are refused."""
    always_colour: bool = False
    """True masks hold colours even where their files have one channel."""
    spare_rows: int = 0
    """A true mask may be this much taller than its image; the rows at its bottom are dropped."""
    values: tuple[tuple[int, int], ...] = ()
    """The class of each value in a true mask, where that is not the value itself."""
    colours: tuple[tuple[int, int], ...] = ()
    """The class of each colour 0xRRGGBB."""

    def plain(self) -> dict[str, Any]:
        """Tables count in a fingerprint only where there are any."""
        return {key: value for key, value in vars(self).items() if value != ()}


@dataclass(frozen=True)
class Protocol:
    """One way to score label images."""

    name: str
    size: Size | None = None
    """None: each image's own."""
    merge: tuple[int, ...] | None = None
    """The scored class of each of the dataset's."""
    per_image: bool = False
    """Average the IoU of each image and class that occurs in it, without class 0."""


@dataclass(frozen=True)
class Split:
    samples: tuple[Sample, ...]
    category_ids: tuple[int, ...] = ()
    """The id of each class in this split's COCO file."""

    def __len__(self) -> int:
        return len(self.samples)

    @cached_property
    def stamp(self) -> str | None:
        """Stands for the content on this machine, and is far quicker to take than the fingerprint."""
        files = stamp(path for sample in self.samples for path in (sample.image, sample.mask) if path)
        state = xxhash.xxh3_128(f"{files} {self.category_ids}".encode())
        for each in self.samples if files else ():
            facts = each.name, each.id, tuple(each.size or ()), each.plain_objects
            state.update(marshal.dumps(facts, 2))  # Later versions write equal values in more than one way.
        return files and state.hexdigest()

    @cached_property
    def fingerprint(self) -> str:
        def content() -> str:
            return digest([[sample.fingerprint for sample in self.samples], self.category_ids])

        return remembered(content, "fingerprint", self.stamp)


@dataclass(frozen=True)
class Dataset:
    name: str
    task: Task
    classes: tuple[str, ...]
    splits: dict[str, Split]
    """`train`, `test` and perhaps `val`."""
    coding: Coding = Coding()
    protocols: tuple[Protocol, ...] = (Protocol("native size"),)
    """The first gives the headline score and the size of stored predictions."""
    generated: bool = False
    tests_on_val: bool = False
    """The folder has no test split, so `test` is its validation split."""
    departures: tuple[str, ...] = field(default=())
    """How it differs from the official dataset of this name."""
    official: bool = False
    """Its folder has the split sizes and classes of the official dataset of this name."""
    groups: str | None = None
    """What keeps images in one split, as declared."""
    drawn: dict[str, Any] | None = None
    """The rule of its split, where it came without one."""
    findings: tuple["Finding", ...] = ()
    """From reading its lists of files and its annotations."""

    def fingerprint(self, split: str) -> str:
        return digest([self.task, self.classes, self.coding.plain(), self.splits[split].fingerprint])
