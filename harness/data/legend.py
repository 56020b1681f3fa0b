"""The classes of a folder of masks, and the value or colour of each: from a list, or from the masks themselves."""

import csv
import json
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from harness.data.codes import colour_codes, colour_name, plain_values, runs, solid
from harness.data.declaration import FILE, is_colour
from harness.data.layouts import ROBOFLOW_CLASSES, Place
from harness.data.listing import read_lines
from harness.data.masks import load_mask, used_palette
from harness.data.memo import remembered, stamp
from harness.data.model import IGNORE, Coding
from harness.data.parallel import in_threads
from harness.errors import InputError

Legend = dict[str, int | str]
"""By class name, its value or its colour `#rrggbb`."""
_MOST_THIN = 32
"""An index that fills no area is a thin class. Many such are the greys of smoothed edges."""
_MOST_CODES = 4096


def _legend(path: Path, entries: Sequence[tuple[str, int | str]]) -> Legend:
    legend = dict(entries)
    if not 2 <= len(entries) <= IGNORE or len(set(legend.values())) < len(entries):
        raise InputError(f"{path} must name from 2 to {IGNORE} different classes, one a line.")
    return legend


def _names(path: Path) -> Legend:
    return _legend(path, [(name, value) for value, name in enumerate(read_lines(path))])


def _labelmap(path: Path) -> Legend:
    """CVAT's: `name:r,g,b::`."""
    entries = []
    for line in (line for line in read_lines(path) if not line.startswith("#")):
        match = re.match(r"(.+?):\s*(\d+),\s*(\d+),\s*(\d+)\s*(:|$)", line)
        if not match or max(rgb := [int(each) for each in match.groups()[1:4]]) > 255:
            raise InputError(f"{path}: '{line}' is not a class with its colour. Write it as fish:255,0,0::")
        entries.append((match[1].strip(), f"#{bytes(rgb).hex()}"))
    return _legend(path, entries)


def _roboflow(path: Path) -> Legend:
    rows = [[cell.strip() for cell in row] for row in csv.reader(read_lines(path), skipinitialspace=True)]
    rows = rows if rows and rows[0][0].isdecimal() else rows[1:]
    if wrong := [row for row in rows if len(row) != 2 or not row[0].isdecimal()]:
        raise InputError(f"{path}: '{','.join(wrong[0])}' is not a pixel value and a class. Write it as 1,fish")
    return _legend(path, [(name, int(value)) for value, name in rows])


def listed_legend(root: Path, places: Sequence[Place]) -> Legend | None:
    """Where each split or dive has a list of its own, they must agree."""
    readers = {"classes.txt": _names, "labelmap.txt": _labelmap, ROBOFLOW_CLASSES: _roboflow}
    legends = {}
    for place in places:
        files = (folder / name for folder in (root, root / place.part, place.labels) for name in readers)
        if path := next(filter(Path.is_file, files), None):
            legends[path] = readers[path.name](path)
    first = next(iter(legends), None)
    if first and (other := next((path for path in legends if legends[path] != legends[first]), None)):
        raise InputError(f"{first} and {other} list other classes. Export all the masks with the same labels.")
    return legends[first] if first else None


def _seen(path: Path) -> tuple[list[int], list[int], dict[int, int], bool]:
    """A mask's codes, the solid ones, its palette, and whether the codes are colours."""
    try:
        image = load_mask(path)
    except InputError:  # The check of the dataset names it.
        return [], [], {}, False
    values = plain_values(image)
    codes = colour_codes(image) if values is None else values
    used = np.unique(runs(codes)[0])[:_MOST_CODES]
    return used.tolist(), (solid(codes) if min(codes.shape) > 2 else used).tolist(), used_palette(image), values is None


def shuffled_palettes(entries: set[tuple[int, int]]) -> bool:
    """Whether these indices and colours come from files that each number the colours in their own way."""
    return len({index for index, _ in entries}) < len(entries) > len({colour for _, colour in entries})


def _scan(masks: Sequence[Path]) -> list[list[int | str]]:
    """All the values or colours in the masks, and those that are solid."""
    values: list[set[int]] = [set(), set()]
    colours: list[set[int]] = [set(), set()]
    entries: set[tuple[int, int]] = set()
    coloured = False
    for *found, table, in_colour in in_threads(_seen, masks, "finding the classes"):
        coloured |= in_colour
        entries.update(table.items())
        for kind, codes in enumerate(found):
            if len(colours[kind]) < _MOST_CODES:
                values[kind].update(codes)
                colours[kind].update(code if in_colour else table.get(code, code * 0x010101) for code in codes)
    if coloured or shuffled_palettes(entries):
        return [[colour_name(code) for code in sorted(codes)] for codes in colours]
    return [[*sorted(codes)] for codes in values]


def inferred_legend(root: Path, masks: Sequence[Path], unlabelled: Sequence[int | str]) -> Legend:
    """Each class is named by its value or colour. Where the masks can be read in two ways, the user must say which."""
    every, filled = remembered(lambda: _scan(masks), "codes", stamp(masks))
    used = [code for code in every if code not in unlabelled]
    thin, values = set(used) - set(filled), [code for code in used if isinstance(code, int) and code != IGNORE]
    if used == [0, IGNORE]:
        return {"background": 0, "foreground": IGNORE}
    if values and min(values) >= 0 and max(values) < min(2 * len(values) + 8, IGNORE) and len(thin) <= _MOST_THIN:
        return {str(value): value for value in range(max(values) + 1) if value not in unlabelled}
    if not thin and IGNORE not in used and 2 <= len(used) <= IGNORE:
        return {str(code): code for code in used}
    cause = "values or colours that may be smoothed edges" if thin else f"{IGNORE}, which may be a class or unlabelled"
    guess = json.dumps({f"class{index}": code for index, code in enumerate(filled[:32])})
    raise InputError(
        f"the masks in {root} hold {cause if len(used) > 1 else 'fewer than two classes'}. "
        f"Name the classes in {root / FILE}, as in `classes: {guess}`."
    )


def to_coding(legend: Legend) -> Coding:
    codes = list(legend.values())
    if is_colour(codes[0]):
        return Coding(colours=tuple((int(str(code)[1:], 16), label) for label, code in enumerate(codes)))
    if codes == list(range(len(codes))):
        return Coding()
    table = {IGNORE: IGNORE} | {int(code): label for label, code in enumerate(codes)}
    return Coding(values=tuple(sorted(table.items())))
