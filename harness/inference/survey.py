"""Taking a model over many images and videos. One that cannot be read does not stop the others."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

from harness.errors import InputError
from harness.files import write_record
from harness.inference.outputs import KINDS, Outputs, make_folder
from harness.inference.sources import SUMMARY, Frame, Source
from harness.inference.tiles import OVERLAP
from harness.progress import Monitor
from harness.stopping import Stop

if TYPE_CHECKING:
    from harness.inference.model import TrainedModel


@dataclass(frozen=True)
class Choices:
    threshold: float | None = None
    tile: str = "auto"
    overlap: float = OVERLAP
    every: int = 1
    kinds: Collection[str] = KINDS


@dataclass
class Survey:
    model: TrainedModel
    choices: Choices
    frames: int = 0
    tiled: int = 0
    totals: Counter[str] = field(default_factory=Counter)
    capped: Counter[str] = field(default_factory=Counter)
    failed: dict[str, str] = field(default_factory=dict)

    def run(self, root: Path, sources: Sequence[Source], out: Path | None) -> dict[str, Any]:
        """Writes the results, and gives their summary. Ctrl-C or SIGTERM ends it early, with `finished` false."""
        model, passes = self.model, self._passes(sources)
        if not passes:
            raise InputError(next(iter(self.failed.values())))
        folder, total, done = make_folder(out), sum(passes.values()), count(1)
        write_record(folder / SUMMARY, self._summary(root, folder, False))
        stop = Stop()

        def on_tile() -> None:
            if stop.asked:  # Here, and so never while a frame's results are half written.
                raise KeyboardInterrupt
            update(min(next(done), total), "")

        try:
            with (
                stop.deferred(),
                Monitor().stage("predicting", total) as update,
                Outputs(folder, self.choices.kinds, model.task, model.classes, model.colours) as outputs,
            ):
                for source in passes:
                    for frame in self._frames(source):
                        self._take(source, frame, outputs, on_tile)
            finished = True
        except KeyboardInterrupt:
            finished = False
        write_record(folder / SUMMARY, summary := self._summary(root, folder, finished))
        return summary

    @contextmanager
    def _reading(self, source: Source) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self.failed[source.name] = str(error)
        except OSError as error:
            self.failed[source.name] = f"{source.path}: {error.strerror}. Check the path and the disk."

    def _passes(self, sources: Sequence[Source]) -> dict[Source, int]:
        """How often the network runs for each whose header can be read."""
        passes = {}
        for source in sources:
            with self._reading(source):
                size, frames = source.extent(self.choices.every)
                passes[source] = frames * sum(map(len, self.model.tiles(size, self.choices.tile, self.choices.overlap)))
        return passes

    def _frames(self, source: Source) -> Iterator[Frame]:
        with self._reading(source):
            yield from source.frames(self.choices.every)

    def _take(self, source: Source, frame: Frame, outputs: Outputs, on_tile: Callable[[], None]) -> None:
        asked = self.choices
        prediction = self.model.predict(
            frame.pixels, threshold=asked.threshold, tile=asked.tile, overlap=asked.overlap, on_tile=on_tile
        )
        outputs.add(source, frame, prediction)
        self.frames += 1
        self.tiled += prediction.tiles > 1
        self.totals.update(prediction.counts or prediction.cover)
        self.capped.update([source.name] * prediction.capped)

    def _summary(self, root: Path, folder: Path, finished: bool) -> dict[str, Any]:
        model, given, chosen = self.model, self.choices.threshold, self.model.parts.usage.threshold
        summary = {
            "out": str(folder),
            "run": str(model.parts.run.folder),
            "method": model.method,
            "task": model.task,
            "classes": model.classes,
            "root": str(root),
            "finished": finished,
            "images": self.frames,
            "tiled": self.tiled,
            "tile": str(model.trained_on) if self.choices.tile == "auto" else self.choices.tile,
            "overlap": self.choices.overlap,
            "failed": self.failed,
        }
        if model.task == "semantic":
            return summary | {"cover": {name: self.totals[name] / max(self.frames, 1) for name in model.classes}}
        threshold = asdict(chosen) if chosen else {"source": "default", "value": model.threshold}
        return summary | {
            "counts": {name: self.totals[name] for name in model.classes},
            "threshold": threshold if given is None else {"source": "given", "value": given},
            "cap": model.cap,
            "capped": dict(self.capped),
        }
