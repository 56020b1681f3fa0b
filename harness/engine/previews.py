"""Small pictures of every test image, kept beside a run's predictions so that a report needs no data.

Each kind is one archive, whose entries are numbered in the order of the split.
"""

import io
import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import numpy as np
from PIL import Image

from harness.files import atomic

FORMAT = 1
FEATURES = "features.zip"
HEAT = ((0, 0, 4), (66, 10, 104), (147, 38, 103), (221, 81, 58), (252, 165, 10), (252, 255, 164))
HEAT_LEVELS, HEAT_SIDE = 32, 64


@contextmanager
def archive(path: Path, about: dict[str, Any]) -> Iterator[ZipFile]:
    with atomic(path) as draft, ZipFile(draft, "w") as entries:
        entries.writestr("about.json", json.dumps({"format": FORMAT, **about}))
        yield entries


def encoded(image: Image.Image, kind: str, **options: Any) -> bytes:
    image.save(written := io.BytesIO(), kind, **options)
    return written.getvalue()


def heat_map(values: np.ndarray) -> bytes:
    """A PNG of (h, w) values, from dark for the lowest to bright for the highest."""
    field = Image.fromarray(np.nan_to_num(values).astype(np.float32))
    field.thumbnail((HEAT_SIDE, HEAT_SIDE), Image.Resampling.BILINEAR)
    raised = np.asarray(field) - np.min(field)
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
