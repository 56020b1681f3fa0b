"""The folder that `harness predict` writes. Each frame goes to disk as it comes."""

import json
import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any, TextIO

import cv2
from PIL import Image

from harness.data.masks import Colour, write_labels
from harness.errors import InputError
from harness.files import atomic
from harness.inference.overlay import draw_overlay
from harness.inference.prediction import Box, Instance, Prediction
from harness.inference.sources import Frame, Source
from harness.method import Task
from reports.text import csv_text

KINDS = ("masks", "overlays", "coco", "csv")
DEFAULT_FOLDER = "predictions"


def check_folder(out: Path | None) -> None:
    if out and str(out).encode(errors="replace").decode() != str(out):
        raise InputError(f"{str(out)!a} is not a name in UTF-8. Give --out another.")
    if out and out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise InputError(f"{out} is not an empty folder, and nothing is ever overwritten. Give --out a new one.")


def make_folder(out: Path | None) -> Path:
    """By default the first of `predictions`, `predictions-2` and so on that does not exist."""
    check_folder(out)
    if out:
        out.mkdir(parents=True, exist_ok=True)
        return out
    folders = (Path(DEFAULT_FOLDER + (f"-{number}" if number > 1 else "")) for number in count(1))
    while True:
        with suppress(FileExistsError):
            (out := next(folders)).mkdir()
            return out


def _regions(prediction: Prediction) -> Iterator[Instance]:
    """Its objects, or all that each class covers."""
    yield from prediction.instances
    for label, share in enumerate(prediction.cover.values()):
        if share:
            box = Box.around(mask := prediction.mask == label)
            yield Instance(label, 1.0, box, mask[box.slices])


class _Coco:
    """A dataset file, as labelling tools import it. Its list of images comes last."""

    def __init__(self, file: TextIO, classes: Sequence[str]) -> None:
        self.file, self.annotations = file, 0
        self.images: list[str] = []
        categories = [{"id": id, "name": name} for id, name in enumerate(classes, 1)]
        file.write(f'{{"info": {{}},\n"categories": {json.dumps(categories)},\n"annotations": [')

    def add(self, source: Source, frame: Frame, prediction: Prediction) -> None:
        id, size = len(self.images) + 1, prediction.size
        moment = {"frame": frame.number, "seconds": frame.seconds} if source.is_video else {}
        self.images.append(json.dumps({"id": id, "file_name": source.name, **size._asdict(), **moment}))
        for each in _regions(prediction):
            ids = {"id": self.annotations + 1, "image_id": id, "category_id": each.label + 1, "iscrowd": 0}
            shape = {"bbox": [each.box.left, each.box.top, *each.box.size], "area": each.area}
            score = {"score": each.score} if prediction.task == "instance" else {}
            line = json.dumps({**ids, **score, **shape, "segmentation": each.rle(size)})
            self.file.write(f"{',' if self.annotations else ''}\n{line}")
            self.annotations += 1

    def close(self) -> None:
        self.file.write('\n],\n"images": [\n' + ",\n".join(self.images) + "\n]}\n")


@contextmanager
def _kept_when_stopped(path: Path) -> Iterator[Path]:
    """As `atomic`, but an interruption keeps what has been written."""
    stopped = None
    with atomic(path) as draft:
        try:
            yield draft
        except KeyboardInterrupt as error:
            stopped = error
    if stopped:
        raise stopped


class Outputs(ExitStack):
    def __init__(
        self, folder: Path, kinds: Collection[str], task: Task, classes: list[str], colours: list[Colour]
    ) -> None:
        super().__init__()
        self.folder, self.kinds, self.colours = folder, kinds, colours
        self.coco = self.table = None
        if "coco" in kinds:
            self.coco = _Coco(self._open("coco.json"), classes)
            self.callback(self.coco.close)
        if "csv" in kinds:
            semantic = task == "semantic"
            self.table = self._open("cover.csv" if semantic else "counts.csv")
            amounts = [f"{'percent' if semantic else 'count'}_{name}" for name in classes]
            more = [] if semantic else ["total", "capped"]
            self.table.write(csv_text([["file", "frame", "seconds", "width", "height", "tiles", *amounts, *more]]))
        self.video = self.enter_context(ExitStack())
        """Holds the overlay of the current video open."""
        self.writer: cv2.VideoWriter | None = None

    def _open(self, name: str) -> TextIO:
        draft = self.enter_context(_kept_when_stopped(self.folder / name))
        return self.enter_context(draft.open("w", encoding="utf-8", errors="backslashreplace", newline=""))

    def add(self, source: Source, frame: Frame, prediction: Prediction) -> None:
        if "masks" in self.kinds:
            name = f"{source.name}/{frame.number:06}" if source.is_video else source.stem
            with atomic(self.folder / "masks" / f"{name}.png") as draft:
                if prediction.task == "semantic":
                    write_labels(draft, prediction.mask, self.colours)
                else:
                    Image.fromarray(prediction.mask).save(draft, compress_level=1)
        if "overlays" in self.kinds:
            self._add_overlay(source, frame, prediction)
        if self.coco:
            self.coco.add(source, frame, prediction)
        if self.table:
            amounts: list[Any] = [round(share, 4) for share in prediction.cover.values()]
            if prediction.task == "instance":
                amounts = [*prediction.counts.values(), len(prediction.instances), int(prediction.capped)]
            seconds = frame.seconds and round(frame.seconds, 3)
            row = [source.name, frame.number, seconds, *prediction.size, prediction.tiles, *amounts]
            self.table.write(csv_text([row]))

    def _add_overlay(self, source: Source, frame: Frame, prediction: Prediction) -> None:
        overlay, path = draw_overlay(frame.pixels, prediction, self.colours), self.folder / "overlays" / source.stem
        if not source.is_video:
            with atomic(Path(f"{path}.jpg")) as draft:
                Image.fromarray(overlay).save(draft, quality=90)
            return
        if not frame.number:
            self.video.close()
            target = self.video.enter_context(_kept_when_stopped(Path(f"{path}.mp4")))
            # OpenCV takes only names that are text, and would read one with a colon as an address.
            filming = os.path.join(os.curdir, self.folder, ".draft-video.mp4")  # noqa: PTH118
            self.writer = cv2.VideoWriter(filming, cv2.VideoWriter.fourcc(*"mp4v"), frame.rate, prediction.size)
            if not self.writer.isOpened():
                raise InputError(f"{path}.mp4 cannot be written at {prediction.size}. Leave overlays out with --write.")
            self.video.callback(Path(filming).replace, target)
            self.video.callback(self.writer.release)
        assert self.writer
        self.writer.write(cv2.cvtColor(overlay, cv2.COLOR_RGB2BGR))
