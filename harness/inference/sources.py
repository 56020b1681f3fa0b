"""The images and videos that a user names, each under a name that no other has."""

import math
import os
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import cv2
import numpy as np

from harness.data.images import image_size, read_image
from harness.data.listing import IMAGE_SUFFIXES, visible
from harness.errors import InputError, some
from harness.files import user_path
from harness.recipe import Size

VIDEO_SUFFIXES = (".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".mts", ".wmv")
SUMMARY = "harness-predict.json"
"""It marks a folder of results, which is never taken for input."""
USUAL_RATE = 25.0


@dataclass(frozen=True)
class Frame:
    pixels: np.ndarray
    number: int | None = None
    """From 0, in a video."""
    seconds: float | None = None
    rate: float = 0.0
    """Of the frames that are taken, each second."""


@dataclass(frozen=True)
class Source:
    path: Path
    name: str
    """From the folder that all inputs share."""
    stem: str
    """The name without its suffix, unless that alone tells it from another."""

    @property
    def is_video(self) -> bool:
        return self.path.suffix.lower() in VIDEO_SUFFIXES

    def extent(self, every: int) -> tuple[Size, int]:
        """The size and number of the frames that are taken, as the header gives them."""
        if not self.is_video:
            return image_size(self.path), 1
        with _opened(self.path) as video:
            size = Size(int(video.get(cv2.CAP_PROP_FRAME_WIDTH)), int(video.get(cv2.CAP_PROP_FRAME_HEIGHT)))
            return size, max(1, math.ceil(video.get(cv2.CAP_PROP_FRAME_COUNT) / every))

    def frames(self, every: int) -> Iterator[Frame]:
        """Upright, in RGB, one at a time."""
        if not self.is_video:
            yield Frame(read_image(self.path))
            return
        with _opened(self.path) as video:
            rate = stated if (stated := video.get(cv2.CAP_PROP_FPS)) > 0 else USUAL_RATE
            length, seconds = video.get(cv2.CAP_PROP_FRAME_COUNT) / rate, 0.0
            for number in count():
                read, bgr = (video.grab(), None) if number % every else video.read()
                if not read:
                    break
                seconds = video.get(cv2.CAP_PROP_POS_MSEC) / 1000
                if bgr is not None:
                    yield Frame(cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB), number, seconds, rate / every)
        if not number or seconds + 2 / rate < 0.95 * length:  # Some formats only estimate their length.
            raise InputError(
                f"{self.path} breaks off after {number} frames, at {seconds:.1f} of {length:.1f} s. Copy it again."
            )


@contextmanager
def _opened(path: Path) -> Iterator[cv2.VideoCapture]:
    with path.open("rb") as file:  # By name, OpenCV could not open every path, and would read some as addresses.
        video = cv2.VideoCapture(file, cv2.CAP_FFMPEG, [])  # type: ignore[call-overload]
        try:
            if not video.isOpened():
                raise InputError(f"{path} cannot be read as a video. Convert it to H.264 in MP4, or remove it.")
            video.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)
            yield video
        finally:
            video.release()


def _files_in(folder: Path, entered: set[Path]) -> Iterator[Path]:
    entered.add(folder.resolve())
    for path in visible(folder):
        if not path.is_dir():
            yield path
        elif path.resolve() not in entered and not any((path / mark).exists() for mark in (SUMMARY, "run.json")):
            yield from _files_in(path, entered)


def _folded(name: str) -> str:
    """As the least exacting file systems compare names."""
    return unicodedata.normalize("NFC", name).casefold()


def find_sources(inputs: Sequence[str | Path]) -> tuple[Path, list[Source], list[Path]]:
    """The folder that they share, the sources, and the files of other kinds that lie in the given folders."""
    given = [Path(os.path.abspath(user_path(each))) for each in inputs]  # noqa: PTH100 (links keep their names)
    files: dict[Path, None] = {}
    others: list[Path] = []
    for path in given:
        if path.is_file():
            files[path] = None
        elif path.is_dir():
            for each in _files_in(path, set()):
                wanted = each.suffix.lower() in (*IMAGE_SUFFIXES, *VIDEO_SUFFIXES)
                files.setdefault(each) if wanted else others.append(each)
        else:
            raise InputError(f"{path} is not a file or a folder. Check the path.")
    if not files:
        kinds = " ".join((*IMAGE_SUFFIXES, *VIDEO_SUFFIXES))
        raise InputError(f"there is no image or video in {some(given)}. These are read: {kinds}.")
    root = Path(os.path.commonpath([path if path.is_dir() else path.parent for path in given]))
    names = {path: path.relative_to(root) for path in files}
    taken = Counter(form for name in names.values() for form in {_folded(str(n)) for n in (name, name.with_suffix(""))})
    sources = []
    for path, name in names.items():
        stem = name.with_suffix("") if taken[_folded(str(name.with_suffix("")))] == 1 else name
        sources.append(Source(path, name.as_posix(), stem.as_posix()))
    return root, sources, others
