"""Label images to class indices, and back."""

import colorsys
from pathlib import Path

import numpy as np
from PIL import Image

from harness.data.images import image_size, opened, turn_upright
from harness.data.model import IGNORE, Dataset, Sample, Split
from harness.errors import InputError, some
from harness.recipe import Size

Colour = tuple[int, int, int]


def distinct_colours(count: int) -> list[Colour]:
    hues = [colorsys.hsv_to_rgb((0.13 + 0.618 * index) % 1, 0.85, 255) for index in range(count)]
    return [(int(red), int(green), int(blue)) for red, green, blue in hues]


def palette(dataset: Dataset) -> list[Colour]:
    """A colour for each class: the dataset's own where it has them."""
    count, corners = len(dataset.classes), dataset.coding.corners
    if corners:
        codes = [corners.index(label) for label in range(count)]
        return [(255 * (code >> 2), 255 * (code >> 1 & 1), 255 * (code & 1)) for code in codes]
    colours = distinct_colours(count)
    return [(0, 0, 0), *colours[:-1]] if dataset.task == "semantic" else colours


def _corner_codes(rgb: np.ndarray) -> np.ndarray:
    bits = rgb >> 7
    return (bits[..., 0] << 2) | (bits[..., 1] << 1) | bits[..., 2]


def _from_colours(rgb: np.ndarray, corners: tuple[int | None, ...], path: Path) -> np.ndarray:
    codes = _corner_codes(rgb)
    if any(label is None and (codes == code).any() for code, label in enumerate(corners)):
        raise InputError(f"{path} has a colour that stands for no class of this dataset. Check the dataset's name.")
    return np.array([label or 0 for label in corners], np.uint8).take(codes)


def _paints_classes(image: Image.Image, corners: tuple[int | None, ...]) -> bool:
    """Whether a palette image uses none but the dataset's colours, each once: its indices then say nothing."""
    table = np.array(image.getpalette(), np.uint8).reshape(-1, 3)
    indices = np.flatnonzero(image.histogram())
    if indices.max() >= len(table):
        return False
    codes = _corner_codes(table[indices]).tolist()
    pure = bool(np.isin(table[indices], (0, 255)).all())
    return pure and len(set(codes)) == len(codes) and all(corners[code] is not None for code in codes)


def read_labels(path: Path, dataset: Dataset, colour: bool = False) -> np.ndarray:
    """(H, W) uint8 class indices and IGNORE, from a file of indices or of the dataset's colours."""
    corners = dataset.coding.corners
    with opened(path) as image:
        turn_upright(image)
        several = image.mode not in ("1", "L", "LA", "P", "I", "I;16")
        if corners and colour:
            return _from_colours(np.asarray(image.convert("RGB")), corners, path)
        if corners and image.mode == "P" and _paints_classes(image, corners):
            indices, painted = np.asarray(image), _from_colours(np.asarray(image.convert("RGB")), corners, path)
            if indices.max() < len(dataset.classes) and (indices != painted).any():
                raise InputError(
                    f"{path} has a palette of the dataset's colours, and its indices name other classes than those "
                    "colours. Save it as RGB if the colours count, or as greyscale if the indices do."
                )
            return painted
        labels = np.asarray(image.convert("RGB") if several else image.getchannel(0) if image.mode == "LA" else image)
    if several:
        grey = (labels[..., 0] == labels[..., 1]).all() and (labels[..., 0] == labels[..., 2]).all()
        if corners and (not grey or labels.max() >= len(dataset.classes)):
            return _from_colours(labels, corners, path)
        if not grey:
            raise InputError(
                f"{path} holds colours. Save one class index a pixel, or name a dataset with such colours."
            )
        labels = labels[..., 0]
    wrong = (labels != IGNORE) & ((labels >= len(dataset.classes)) | (labels < 0))
    if wrong.any():
        raise InputError(
            f"{path} holds the values {some(np.unique(labels[wrong]).tolist())}, but classes run from 0 to "
            f"{len(dataset.classes) - 1}, with {IGNORE} for unlabelled pixels. Check the list of classes."
        )
    return labels.astype(np.uint8, copy=False)


def size_fault(sample: Sample, dataset: Dataset, labelled: Size) -> str | None:
    """What is wrong, if labels of this size do not belong on the sample's image."""
    size = image_size(sample.image)
    if labelled.width == size.width and labelled.height - size.height in (0, dataset.coding.spare_rows):
        return None
    return f"{sample.image} is {size} but its labels are {labelled}. Export both at the same size."


def read_truth(sample: Sample, dataset: Dataset) -> np.ndarray:
    """The sample's labels, aligned with its image."""
    assert sample.mask
    labels = read_labels(sample.mask, dataset, dataset.coding.always_colour)
    if fault := size_fault(sample, dataset, Size(labels.shape[1], labels.shape[0])):
        raise InputError(fault)
    return labels[: image_size(sample.image).height]


def refuse_black_and_white(split: Split, dataset: Dataset) -> None:
    """Two-class masks are often saved as 0 and 255. Read as labels they have no foreground, and anything scores 100."""
    example = None
    for sample in split.samples if len(dataset.classes) > 1 else ():
        labels = read_truth(sample, dataset)
        if ((labels != 0) & (labels != IGNORE)).any():
            return
        example = sample.mask if labels.any() else example
    if example:
        raise InputError(
            f"the masks in {example.parent} hold only 0 and {IGNORE}, and {IGNORE} means unlabelled. "
            "Save the foreground as 1."
        )


def write_labels(path: Path, labels: np.ndarray, colours: list[Colour]) -> None:
    """A palette PNG: indices to a program, colours to a person."""
    image = Image.fromarray(labels)
    image.putpalette([channel for colour in colours for channel in colour] + [128] * 3 * (256 - len(colours)))
    image.save(path, format="PNG", compress_level=3)
