"""Image files to arrays, upright and in 8-bit RGB."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps

from harness.errors import InputError
from harness.recipe import Size


@contextmanager
def opened(path: Path) -> Iterator[Image.Image]:
    try:
        with Image.open(path) as image:
            yield image
    except (OSError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(f"{path} cannot be read as an image ({error}). Replace or remove it.") from None


def _orientation(image: Image.Image) -> int:
    """Only a header with EXIF turns an image, as in browsers and OpenCV. Pillow would also go by XMP alone."""
    return image.getexif().get(ExifTags.Base.Orientation, 1) if "exif" in image.info else 1


def turn_upright(image: Image.Image) -> None:
    if _orientation(image) != 1:
        ImageOps.exif_transpose(image, in_place=True)


def image_size(path: Path) -> Size:
    """As shown after EXIF rotation."""
    with opened(path) as image:
        turned = _orientation(image) in (5, 6, 7, 8)
        return Size(image.height, image.width) if turned else Size(*image.size)


def read_image(path: Path) -> np.ndarray:
    """(H, W, 3) uint8."""
    with opened(path) as image:
        turn_upright(image)
        if image.mode.startswith("I;16"):
            return np.repeat((np.asarray(image) >> 8).astype(np.uint8)[..., None], 3, axis=2)
        return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))


def resize_labels(labels: np.ndarray, size: Size) -> np.ndarray:
    """(H, W) uint8, by Pillow's nearest neighbour, which does not shift the picture."""
    if labels.shape == (size.height, size.width):
        return labels
    return np.asarray(Image.fromarray(labels).resize(size, Image.Resampling.NEAREST))
