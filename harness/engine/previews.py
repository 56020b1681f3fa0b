"""Small pictures of every test image, kept beside a run's predictions so that a report needs no data.

Each kind is one archive, whose entries are numbered in the order of the split.
"""

import io
import json
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

import numpy as np
from PIL import Image

from harness.data.images import read_image
from harness.data.masks import palette
from harness.data.model import Dataset, Sample
from harness.engine.overlays import overlay, predicted_regions, sketch, true_regions
from harness.files import atomic, digest
from harness.recipe import Size
from harness.source import source_digests

FORMAT = 1
SCENES, OVERLAYS, FEATURES = "scenes.zip", "overlays.zip", "features.zip"
"""Images and truth; predictions; heat maps."""
LONGER_SIDE = 320
HEAT = ((0, 0, 4), (66, 10, 104), (147, 38, 103), (221, 81, 58), (252, 165, 10), (252, 255, 164))
HEAT_LEVELS, HEAT_SIDE = 32, 64


@contextmanager
def archive(path: Path, facts: dict[str, Any]) -> Iterator[ZipFile]:
    """`facts` are written last, so they may grow meanwhile."""
    with atomic(path) as draft, ZipFile(draft, "w") as entries:
        yield entries
        entries.writestr("about.json", json.dumps({"format": FORMAT, **facts}))


def opened(path: Path, stack: ExitStack) -> tuple[ZipFile | None, dict[str, Any]]:
    """With its facts. Nothing if it is gone, damaged or of another format: a report's numbers outlive its pictures."""
    with suppress(OSError, BadZipFile, KeyError, ValueError):
        entries = stack.enter_context(ZipFile(path))
        if (facts := json.loads(entries.read("about.json")))["format"] == FORMAT:
            return entries, facts
    return None, {}


def about(path: Path) -> dict[str, Any]:
    with ExitStack() as stack:
        return opened(path, stack)[1]


def encoded(image: Image.Image, kind: str, **options: Any) -> bytes:
    image.save(written := io.BytesIO(), kind, **options)
    return written.getvalue()


def heat_map(values: np.ndarray) -> bytes:
    """A PNG of (h, w) values, from dark for the lowest to bright for the highest."""
    field = Image.fromarray(np.nan_to_num(values).astype(np.float32))
    field.thumbnail((HEAT_SIDE, HEAT_SIDE), Image.Resampling.BILINEAR)
    raised = np.asarray(field) - np.asarray(field).min()
    image = Image.fromarray((raised / (raised.max() or 1) * (HEAT_LEVELS - 1)).round().astype(np.uint8))
    places = np.linspace(0, len(HEAT) - 1, HEAT_LEVELS)
    colours = np.stack([np.interp(places, range(len(HEAT)), channel) for channel in zip(*HEAT, strict=True)], 1)
    image.putpalette(colours.astype(np.uint8).tobytes())
    return encoded(image, "PNG")


def store_features(folder: Path, maps: Mapping[str, Sequence[bytes]]) -> None:
    with archive(folder / FEATURES, {"maps": list(maps)}) as entries:
        for number, pictures in enumerate(maps.values()):
            for index, picture in enumerate(pictures):
                entries.writestr(f"{index}-{number}.png", picture)


def _thumbnail(sample: Sample) -> Image.Image:
    picture = Image.fromarray(read_image(sample.image))
    picture.thumbnail((LONGER_SIDE, LONGER_SIDE))
    return picture


def _store_scenes(dataset: Dataset, path: Path) -> None:
    """They are the same for every run on this data, so those of a neighbouring run are linked."""
    key = digest([dataset.fingerprint("test"), source_digests(__name__)])
    if about(path).get("key") == key:
        return
    for twin in path.resolve().parent.parent.parent.glob(f"*/test-*/{SCENES}"):
        if about(twin).get("key") == key:
            with atomic(path) as draft:
                try:
                    draft.hardlink_to(twin)
                except OSError:  # Some file systems have no links.
                    shutil.copyfile(twin, draft)
            return
    samples, sizes = dataset.splits["test"].samples, list[tuple[int, int]]()
    facts = {"key": key, "classes": dataset.classes}
    with archive(path, facts | {"colours": palette(dataset), "sizes": sizes}) as entries:
        for index, sample in enumerate(samples):
            picture = _thumbnail(sample)
            sizes.append(picture.size)
            truth = overlay(true_regions(sample, dataset), Size(*picture.size), dataset)
            entries.writestr(f"{index}.jpg", encoded(picture, "JPEG", quality=78))
            entries.writestr(f"{index}.png", encoded(truth, "PNG"))


def store_previews(dataset: Dataset, predictions: Path) -> None:
    _store_scenes(dataset, predictions.with_name(SCENES))
    sizes = [Size(*size) for size in about(predictions.with_name(SCENES))["sizes"]]
    sketches = []
    with archive(predictions.with_name(OVERLAYS), {}) as entries:
        for index, regions in enumerate(predicted_regions(dataset, predictions)):
            entries.writestr(f"{index}.png", encoded(overlay(regions, sizes[index], dataset), "PNG"))
            sketches.append(sketch(regions).tobytes())
        entries.writestr("sketches", b"".join(sketches), ZIP_DEFLATED)
