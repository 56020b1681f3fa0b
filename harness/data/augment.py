"""From an image and its label maps to a network's input, at test time and at random for training."""

import cv2
import numpy as np

from harness.data.images import resize_labels
from harness.data.model import IGNORE
from harness.recipe import Recipe, Size

Window = tuple[slice, slice]
_WHOLE = (slice(None), slice(None))
_WINDOW_TRIES = 10


def _size_of(array: np.ndarray) -> Size:
    return Size(array.shape[1], array.shape[0])


def _scaled(size: Size, factor: float) -> Size:
    return Size(max(1, int(size.width * factor + 0.5)), max(1, int(size.height * factor + 0.5)))


def _fitted(size: Size, longer: float, shorter: float) -> Size:
    return _scaled(size, min(longer / max(size), shorter / min(size)))


def input_size(original: Size, recipe: Recipe, bounds: Size | None = None) -> Size:
    """An image's size in the input frame, without padding."""
    bounds = bounds or recipe.size
    if recipe.resize == "stretch":
        return bounds
    if recipe.pad == "size":
        return _scaled(original, min(bounds.width / original.width, bounds.height / original.height))
    return _fitted(original, max(bounds), min(bounds))


def padded_size(sizes: list[Size], recipe: Recipe) -> Size:
    """Of a batch."""
    width, height = max(size.width for size in sizes), max(size.height for size in sizes)
    if recipe.pad == "size":
        return Size(max(width, recipe.size.width), max(height, recipe.size.height))
    return Size(width + -width % recipe.pad, height + -height % recipe.pad)


def resize_image(image: np.ndarray, size: Size) -> np.ndarray:
    """Bilinear, as in the papers' pipelines; by area where bilinear would skip pixels."""
    skips = image.shape[0] > 2 * size.height and image.shape[1] > 2 * size.width
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA if skips else cv2.INTER_LINEAR)


def _random_window(rng: np.random.Generator, source: Size, width: float, height: float) -> Window:
    width, height = (min(max(1, round(side)), most) for side, most in zip((width, height), source, strict=True))
    left, top = rng.integers(source.width - width + 1), rng.integers(source.height - height + 1)
    return slice(top, top + height), slice(left, left + width)


def _one_class_dominates(labels: np.ndarray, share: float) -> bool:
    counts = np.bincount(labels[::4, ::4].ravel(), minlength=IGNORE + 1)[:IGNORE]
    return bool(counts.max() >= share * counts.sum())


def _crop(rng: np.random.Generator, source: Size, recipe: Recipe, labels: np.ndarray | None) -> tuple[Window, Size]:
    """Scaling and then cutting equals cutting and then scaling, which touches fewer pixels."""
    bounds = recipe.train_size or recipe.size
    scaled = _scaled(input_size(source, recipe, bounds), rng.uniform(*recipe.scale))
    if (
        recipe.resize == "fit"
        and recipe.pad != "size"
        and (source.width < source.height) != (bounds.width < bounds.height)
    ):
        bounds = Size(bounds.height, bounds.width)
    size = Size(min(scaled.width, bounds.width), min(scaled.height, bounds.height))
    extent = source.width * size.width / scaled.width, source.height * size.height / scaled.height
    window = _random_window(rng, source, *extent)
    if labels is not None and recipe.max_class_share < 1 and size != scaled:
        for _ in range(_WINDOW_TRIES):
            if not _one_class_dominates(labels[window], recipe.max_class_share):
                break
            window = _random_window(rng, source, *extent)
    return window, size


def _short_side(rng: np.random.Generator, source: Size, recipe: Recipe) -> tuple[Window, Size]:
    bounds, window = recipe.train_size or recipe.size, _WHOLE
    if recipe.augment == "detr" and rng.random() < 0.5:
        shorter = rng.choice((400, 500, 600))  # DETR cuts 384 to 600 pixels from the image at one of these sizes.
        window = _random_window(rng, source, *(rng.uniform(384, 600, 2) * min(source) / shorter))
        source = Size(window[1].stop - window[1].start, window[0].stop - window[0].start)
    low, high = (round(factor * min(bounds)) for factor in recipe.scale)
    shorter = rng.choice(np.arange(high, low - 16, -32).clip(min=low))
    return window, _fitted(source, max(bounds), int(shorter))


def distort_colours(rng: np.random.Generator, image: np.ndarray) -> np.ndarray:
    """Brightness, contrast (before or after the next two), saturation and hue, each half of the time."""
    levels = np.arange(256, dtype=np.float32)
    brightness, contrast, saturation, hue, contrast_first = rng.random(5) < 0.5
    gain = rng.uniform(0.5, 1.5) if contrast else 1.0
    shifted = (levels + (rng.uniform(-32, 32) if brightness else 0)).clip(0, 255)
    image = cv2.LUT(image, (shifted * (gain if contrast_first else 1)).clip(0, 255).astype(np.uint8))
    if saturation or hue:
        hues = (levels + (rng.integers(-18, 18) if hue else 0)) % 180
        saturations = (levels * (rng.uniform(0.5, 1.5) if saturation else 1)).clip(0, 255)
        table = np.stack([hues, saturations, levels], axis=1).astype(np.uint8)[None]
        image = cv2.cvtColor(cv2.LUT(cv2.cvtColor(image, cv2.COLOR_RGB2HSV), table), cv2.COLOR_HSV2RGB)
    if contrast and not contrast_first:
        image = cv2.LUT(image, (levels * gain).clip(0, 255).astype(np.uint8))
    return image


def augment(
    rng: np.random.Generator, image: np.ndarray, maps: list[np.ndarray], recipe: Recipe, semantic: bool = False
) -> tuple[np.ndarray, list[np.ndarray]]:
    """One random view of an (H, W, 3) image, and the same view of each uint8 map: labels, masks or a second image."""
    if recipe.augment == "crop":
        window, size = _crop(rng, _size_of(image), recipe, maps[0] if semantic else None)
    else:
        window, size = _short_side(rng, _size_of(image), recipe)
    views = [(resize_image if each.ndim == 3 else resize_labels)(each[window], size) for each in (image, *maps)]
    if rng.random() < recipe.flip:
        views = [cv2.flip(view, 1) for view in views]
    return distort_colours(rng, views[0]) if recipe.photometric else views[0], views[1:]
