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


def image_size(path: Path) -> Size:
    """As shown after EXIF rotation."""
    with opened(path) as image:
        # Asking a PNG for EXIF that its header lacks would decode all of it.
        turned = "exif" in image.info and image.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
        return Size(image.height, image.width) if turned else Size(*image.size)


def read_image(path: Path) -> np.ndarray:
    """(H, W, 3) uint8."""
    with opened(path) as image:
        ImageOps.exif_transpose(image, in_place=True)
        if image.mode.startswith("I;16"):
            return np.repeat((np.asarray(image) >> 8).astype(np.uint8)[..., None], 3, axis=2)
        return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))


def resize_labels(labels: np.ndarray, size: Size) -> np.ndarray:
    """(H, W) uint8, by Pillow's nearest neighbour, which does not shift the picture."""
    if labels.shape == (size.height, size.width):
        return labels
    return np.asarray(Image.fromarray(labels).resize(size, Image.Resampling.NEAREST))
