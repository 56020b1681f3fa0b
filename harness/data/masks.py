"""Label images to class indices, and back."""

import colorsys
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from harness.data.codes import ONE_CHANNEL, channels, colour_codes, colour_name, look_up, plain_values, runs
from harness.data.images import image_size, opened, turn_as, turn_upright
from harness.data.model import IGNORE, Coding, Dataset, Sample, Split
from harness.errors import InputError, some
from harness.recipe import Size

Colour = tuple[int, int, int]
_CORNERS = [(code >> 2) * 0xFF0000 + (code >> 1 & 1) * 0xFF00 + (code & 1) * 0xFF for code in range(8)]


def distinct_colours(count: int) -> list[Colour]:
    hues = [colorsys.hsv_to_rgb((0.13 + 0.618 * index) % 1, 0.85, 255) for index in range(count)]
    return [(int(red), int(green), int(blue)) for red, green, blue in hues]


def colour_table(coding: Coding) -> list[tuple[int, int]]:
    corners = zip(_CORNERS, coding.corners or (), strict=False)
    return [*coding.colours, *((code, label) for code, label in corners if label is not None)]


def palette(dataset: Dataset) -> list[Colour]:
    """A colour for each class: the dataset's own where it has them."""
    count = len(dataset.classes)
    if own := {label: code for code, label in reversed(colour_table(dataset.coding))}:
        return [(own[label] >> 16, own[label] >> 8 & 255, own[label] & 255) for label in range(count)]
    colours = distinct_colours(count)
    return [(0, 0, 0), *colours[:-1]] if dataset.task == "semantic" else colours


def load_mask(path: Path) -> Image.Image:
    with opened(path) as image:
        image.load()
        turn_upright(image)
        return image


def used_palette(image: Image.Image) -> dict[int, int]:
    """The colour 0xRRGGBB of each index in a palette image. Empty for any other, or if an index has no colour."""
    table = bytes(image.getpalette() or ()) if image.mode == "P" else b""
    indices = np.flatnonzero(image.histogram()).tolist() if table else []
    whole = indices and 3 * indices[-1] < len(table)
    return {index: int.from_bytes(table[3 * index : 3 * index + 3]) for index in indices} if whole else {}


def _from_colours(image: Image.Image, coding: Coding, path: Path) -> np.ndarray:
    if not coding.corners:
        labels, strange = look_up(colour_codes(image), coding.colours, colours=True)
        if strange:
            raise InputError(
                f"{path} has the colours {some([colour_name(code) for code in strange])}, which stand for no class. "
                "List them under `classes` or `unlabelled` in harness.yaml."
            )
        return labels
    heads, lengths = runs(colour_codes(image))
    corners = (channels(heads) >> 7) @ [4, 2, 1]
    if any(label is None and (corners == code).any() for code, label in enumerate(coding.corners)):
        raise InputError(f"{path} has a colour that stands for no class of this dataset. Check the dataset's name.")
    classes = np.array([label or 0 for label in coding.corners], np.uint8)
    return np.repeat(classes[corners], lengths).reshape(image.height, image.width)


def impure_pixels(image: Image.Image, coding: Coding) -> int:
    """How many of a true mask's are not exactly of one of the dataset's colours."""
    if not (coding.always_colour or coding.colours):
        return 0
    pure = [code for code, _ in colour_table(coding)]
    few: Any = image.mode == "RGB" and image.getcolors(len(pure))  # Far quicker, and enough for a clean mask.
    if few and all(int.from_bytes(colour) in pure for _, colour in few):
        return 0
    heads, lengths = runs(colour_codes(image))
    return int(lengths[~np.isin(heads, pure)].sum())


def _paints_classes(image: Image.Image, coding: Coding) -> bool:
    """Whether a palette image uses none but the dataset's colours, each once: its indices then say nothing."""
    colours = list(used_palette(image).values())
    return 0 < len(colours) == len(set(colours)) and set(colours) <= {code for code, _ in colour_table(coding)}


def _strange_values(path: Path, values: list[int], known: str) -> InputError:
    return InputError(f"{path} holds the values {some(values)}, but {known}. Check the list of classes.")


def _labels(image: Image.Image, path: Path, dataset: Dataset) -> np.ndarray:
    coding, count = dataset.coding, len(dataset.classes)
    coloured = bool(coding.corners or coding.colours)
    if coloured and _paints_classes(image, coding):
        indices, painted = np.asarray(image), _from_colours(image, coding, path)
        if indices.max() < count and (indices != painted).any():
            raise InputError(
                f"{path} has a palette of the dataset's colours, and its indices name other classes than those "
                "colours. Save it as RGB if the colours count, or as greyscale if the indices do."
            )
        return painted
    labels = plain_values(image)
    if coloured and image.mode not in ONE_CHANNEL and (labels is None or labels.max() >= count):
        return _from_colours(image, coding, path)
    if labels is None:
        raise _holds_colours(path)
    wrong = (labels != IGNORE) & ((labels >= count) | (labels < 0))
    if wrong.any():
        known = f"classes run from 0 to {count - 1}, with {IGNORE} for unlabelled pixels"
        raise _strange_values(path, np.unique(labels[wrong]).tolist(), known)
    return labels.astype(np.uint8, copy=False)


def _holds_colours(path: Path) -> InputError:
    return InputError(
        f"{path} holds colours. Save one class index a pixel, name a dataset with such colours, "
        "or give each class its colour in the dataset's harness.yaml."
    )


def read_labels(path: Path, dataset: Dataset) -> np.ndarray:
    """(H, W) uint8 class indices and IGNORE, from a file of those indices or of the dataset's colours."""
    return _labels(load_mask(path), path, dataset)


def true_labels(image: Image.Image, path: Path, dataset: Dataset) -> np.ndarray:
    """As `read_labels`, of a mask of the dataset itself, from before its classes were merged."""
    coding = dataset.coding
    if coding.colours or (coding.corners and coding.always_colour):
        return _from_colours(image, coding, path)
    if not coding.values:
        return _labels(image, path, dataset)
    if (values := plain_values(image)) is None:
        raise _holds_colours(path)
    labels, strange = look_up(values, coding.values, colours=False)
    if strange:
        raise _strange_values(path, strange, f"only {some([value for value, _ in coding.values], 12)} have a meaning")
    return labels


def size_fault(sample: Sample, dataset: Dataset, labelled: Size, size: Size | None = None) -> str | None:
    """What is wrong, if labels of this size do not belong on the sample's image, whose `size` may be known."""
    size = size or image_size(sample.image)
    spare = labelled.height - size.height
    if labelled.width == size.width and spare in (0, dataset.coding.spare_rows):
        return None
    turned = " If its EXIF tag turns it, label it upright." * (labelled[::-1] == size)
    return f"{sample.image} is {size} but its labels are {labelled}. Export both at the same size.{turned}"


def aligned(labels: np.ndarray, sample: Sample, dataset: Dataset, size: Size | None = None) -> np.ndarray:
    """On the upright image, whose `size` may be known. Labels that fit only its stored pixels turn with it."""
    size = size or image_size(sample.image)
    if size.width != size.height and labels.shape == size:
        labels = turn_as(labels, sample.image)
    if fault := size_fault(sample, dataset, Size(*labels.shape[::-1]), size):
        raise InputError(fault)
    return labels[: size.height]


def read_truth(sample: Sample, dataset: Dataset) -> np.ndarray:
    """The sample's labels, aligned with its image."""
    assert sample.mask
    return aligned(true_labels(load_mask(sample.mask), sample.mask, dataset), sample, dataset)


def refuse_black_and_white(split: Split, dataset: Dataset) -> None:
    """Two-class masks are often saved as 0 and 255. Read as labels they have no foreground, and anything scores 100."""
    example = None
    for sample in split.samples if len(dataset.classes) > 1 and not dataset.coding.colours else ():
        labels = read_truth(sample, dataset)
        if ((labels != 0) & (labels != IGNORE)).any():
            return
        example = sample.mask if labels.any() else example
    if example:
        raise InputError(
            f"the masks in {example.parent} hold only 0 and {IGNORE}, and {IGNORE} means unlabelled. "
            f"Save the foreground as 1, or write `classes: {{background: 0, foreground: {IGNORE}}}` in harness.yaml."
        )


def write_labels(path: Path, labels: np.ndarray, colours: list[Colour]) -> None:
    """A palette PNG: indices to a program, colours to a person."""
    image = Image.fromarray(labels)
    image.putpalette([channel for colour in colours for channel in colour] + [128] * 3 * (256 - len(colours)))
    image.save(path, format="PNG", compress_level=3)
