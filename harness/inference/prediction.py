"""What a trained model says of one image, in the pixels of the upright image."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from PIL import Image

from harness.data.coco import to_rle
from harness.method import Task
from harness.recipe import Size


@dataclass(frozen=True)
class Box:
    """`right` and `bottom` lie just outside."""

    left: int
    top: int
    right: int
    bottom: int

    @classmethod
    def around(cls, mask: np.ndarray) -> "Box":
        """Of a mask that is not empty."""
        columns, rows = np.flatnonzero(mask.any(0)).tolist(), np.flatnonzero(mask.any(1)).tolist()
        return cls(columns[0], rows[0], columns[-1] + 1, rows[-1] + 1)

    @property
    def size(self) -> Size:
        return Size(self.right - self.left, self.bottom - self.top)

    @property
    def slices(self) -> tuple[slice, slice]:
        """The index of this box in an image."""
        return slice(self.top, self.bottom), slice(self.left, self.right)

    def moved(self, across: int, down: int) -> "Box":
        return Box(self.left + across, self.top + down, self.right + across, self.bottom + down)

    def within(self, outer: "Box") -> tuple[slice, slice]:
        """The index of this box in an array that covers `outer`."""
        return self.moved(-outer.left, -outer.top).slices

    def __and__(self, other: "Box") -> "Box | None":
        left, right = max(self.left, other.left), min(self.right, other.right)
        top, bottom = max(self.top, other.top), min(self.bottom, other.bottom)
        return Box(left, top, right, bottom) if left < right and top < bottom else None

    def __or__(self, other: "Box") -> "Box":
        left, right = min(self.left, other.left), max(self.right, other.right)
        return Box(left, min(self.top, other.top), right, max(self.bottom, other.bottom))


@dataclass(frozen=True, eq=False)
class Instance:
    label: int
    """An index into the model's classes."""
    score: float
    box: Box
    mask: np.ndarray = field(repr=False)
    """Bool, and the size of the box."""

    @property
    def area(self) -> int:
        return int(np.count_nonzero(self.mask))

    def rle(self, image: Size) -> dict[str, Any]:
        """COCO's compressed form, at a cost that goes with the box and not with the image."""
        edges = np.diff(np.pad(self.mask, ((1, 1), (0, 0))), axis=0)
        rows, columns = np.divmod(np.flatnonzero(edges), edges.shape[1])
        places, times = np.unique((columns + self.box.left) * image.height + rows + self.box.top, return_counts=True)
        pixels = image.width * image.height
        changes = places[(times == 1) & (places < pixels)]  # A run may go on from one column into the next.
        runs = np.diff(changes, prepend=0, append=pixels).tolist()
        encoded = to_rle({"size": image[::-1], "counts": runs}, image)
        return {"size": encoded["size"], "counts": encoded["counts"].decode("ascii")}


@dataclass(frozen=True, eq=False)
class Prediction:
    task: Task
    classes: list[str]
    mask: np.ndarray = field(repr=False)
    """(H, W). Semantic: uint8 class indices. Instance: uint16, with n where `instances[n - 1]` shows, or else 0."""
    instances: list[Instance] = field(default_factory=list, repr=False)
    """Those that reach the threshold, the best first."""
    tiles: int = 1
    capped: bool = False
    """The network gave as many objects as it can in the image or in a tile, so there may be more."""

    @property
    def size(self) -> Size:
        return Size(self.mask.shape[1], self.mask.shape[0])

    @property
    def counts(self) -> dict[str, int]:
        """Objects by class. Empty for a semantic model."""
        found = Counter(each.label for each in self.instances)
        return {name: found[label] for label, name in enumerate(self.classes) if self.task == "instance"}

    @property
    def cover(self) -> dict[str, float]:
        """Percent of the image by class. Empty for an instance model."""
        pixels = Image.fromarray(self.mask).histogram() if self.task == "semantic" else []
        return {name: 100 * count / self.mask.size for name, count in zip(self.classes, pixels, strict=False)}
