"""Image files to arrays, upright and in 8-bit RGB."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps

from harness.errors import InputError
from harness.recipe import Size

_ENDINGS = {"JPEG": (b"\xff\xd9",), "PNG": (b"IEND\xaeB`\x82",)}


@contextmanager
def opened(path: Path) -> Iterator[Image.Image]:
    try:
        with Image.open(path) as image:
            yield image
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise InputError(f"{path} cannot be read as an image ({error}). Replace or remove it.") from None


def _orientation(image: Image.Image) -> int:
    """Only a header with EXIF turns an image, as in browsers and OpenCV. Pillow would also go by XMP alone."""
    return image.getexif().get(ExifTags.Base.Orientation, 1) if "exif" in image.info else 1


def turn_upright(image: Image.Image) -> None:
    if _orientation(image) != 1:
        ImageOps.exif_transpose(image, in_place=True)


def turn_as(labels: np.ndarray, path: Path) -> np.ndarray:
    """Labels of an image's stored pixels, given the quarter turn that its EXIF tag gives those, if any."""
    with opened(path) as image:
        orientation = _orientation(image)
    turned = {5: labels.T, 6: labels.T[:, ::-1], 7: labels.T[::-1, ::-1], 8: labels.T[::-1]}
    return np.ascontiguousarray(turned.get(orientation, labels))


def refuse_truncated(image: Image.Image, path: Path) -> None:
    """A JPEG or PNG file that ends as it should is taken to be whole. Any other is decoded."""
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - 8))
        if not file.read().endswith(_ENDINGS.get(image.format or "", ())):
            image.load()


def upright_size(image: Image.Image) -> Size:
    return Size(image.height, image.width) if _orientation(image) in (5, 6, 7, 8) else Size(*image.size)


def image_size(path: Path) -> Size:
    """As shown after EXIF rotation."""
    with opened(path) as image:
        return upright_size(image)


def upright_rgb(image: Image.Image) -> Image.Image:
    turn_upright(image)
    if image.mode.startswith("I;16"):
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    return image if image.mode == "RGB" else image.convert("RGB")


def read_image(path: Path) -> np.ndarray:
    """(H, W, 3) uint8."""
    with opened(path) as image:
        return np.asarray(upright_rgb(image))


def resize_labels(labels: np.ndarray, size: Size) -> np.ndarray:
    """(H, W) uint8, by Pillow's nearest neighbour, which does not shift the picture."""
    if labels.shape == (size.height, size.width):
        return labels
    return np.asarray(Image.fromarray(labels).resize(size, Image.Resampling.NEAREST))
