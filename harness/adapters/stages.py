"""Training and predicting one job in OpenMMLab's interpreter."""

import shutil
import tempfile
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import save_file

from harness.adapters.description import describe, input_size, training_plan
from harness.adapters.options import PLACES
from harness.adapters.process import Handlers, Worker, options_of, start
from harness.adapters.splits import to_predict, write_training
from harness.adapters.starts import hand_over, roles
from harness.engine.stages import Stages
from harness.engine.store import SCORING_CODE, training_identity, watched_splits
from harness.files import atomic, read_record, write_record
from harness.hardware import loader_processes, versions
from harness.inference.usage import record_usage, training_sample
from harness.progress import Update
from harness.scoring.score import score
from harness.scoring.scores import HEADLINE
from harness.source import source_digests
from harness.stopping import Stop
from harness.weights import WeightsInfo

_CURVES = {"val": "validation", "test": "test"}


class ConfigStages(Stages):
    @cached_property
    def identity(self) -> dict[str, Any]:
        settings, enhancer = self.settings, self.enhancement.folder.name if self.enhancement else None
        without_init = replace(settings, run=settings.run.model_copy(update={"init": None}))  # It is among the files.
        usual = training_identity(without_init, self.dataset, self.files, enhancer)
        named = {key: value for key, value in usual["settings"].items() if key not in PLACES}
        named |= training_plan(settings, len(self.dataset.splits["train"]))
        named |= {"config": Path(options_of(settings).config).name, "random": settings.run.pretrained is False}
        scoring = [SCORING_CODE] if watched_splits(settings, self.dataset) else []
        code = source_digests("harness.adapters.splits", *scoring) | describe(settings).identity()
        return {**usual, "settings": named, "code": code}

    @property
    def most_processes(self) -> int:
        return 1

    def predict(self) -> None:
        run = self.run
        with (
            tempfile.TemporaryDirectory(prefix=".draft-", dir=run.folder.absolute()) as folder,
            start(self.settings, self.device.spec, run.log) as worker,
        ):
            scratch = Path(folder)
            classes = self._load(worker, run.weights, scratch) if run.trained else self._make(worker, scratch)
            with (
                self.monitor.stage("predicting", len(self.dataset.splits["test"])) as update,
                atomic(self.predictions) as draft,
            ):
                self._write(worker, self._split("test", scratch / "test", classes), draft, update)

    def _split(self, name: str, folder: Path, classes: list[str]) -> dict[str, Any]:
        return to_predict(self._seen([name]), name, folder, classes, self.settings.run.test_batch)

    def _write(self, worker: Worker, split: dict[str, Any], path: Path, update: Update = lambda *_: None) -> None:
        worker.call("write", {"step": lambda done: update(done, "")}, split=split, path=path.absolute())

    def _load(self, worker: Worker, path: Path, scratch: Path) -> list[str]:
        """Gives the dataset's name for each output."""
        classes = list(hand_over(path, scratch / "weights.npz"))
        worker.call("load", file=scratch / "weights.npz", name=path, classes=len(self.dataset.classes))
        if self.run.trained:
            return classes
        from harness.compute.models import output_classes

        return output_classes(self.settings, path, classes, self.dataset.classes)

    def _make(self, worker: Worker, scratch: Path) -> list[str]:
        """Train or import the weights, store them, and leave them loaded."""
        settings, run, config = self.settings, self.run, describe(self.settings)
        machine = self._begin({"harness": versions()["harness"], **config.versions})
        size = input_size(settings)
        write_record(run.record, {**(read_record(run.record) or {}), "size": str(size)})
        history, classes = {}, list(self.dataset.classes)
        if settings.run.weights:
            classes = self._load(worker, settings.run.weights, scratch)
        else:
            history = self._fit_config(worker, scratch)
            (scratch / "config.py").replace(run.folder / "config.py")
            worker.call("load", file=scratch / "weights.npz", name=run.weights, classes=len(classes))
        info = WeightsInfo(settings.method.name, classes, settings.run.pretrained is not False, {})
        with atomic(run.weights) as draft, np.load(scratch / "weights.npz") as arrays:
            save_file({key: np.asarray(arrays[key], order="C") for key in arrays}, draft, info.metadata())

        def predict_val(path: Path) -> None:
            self._write(worker, self._split("val", scratch / "val", classes), path)

        def predict_sample(path: Path) -> None:
            sample = training_sample(self._seen(["train"]))
            self._write(worker, to_predict(sample, "train", scratch / "sample", classes, 1), path)

        enhancer = self.enhancement.weights if self.enhancement else None
        record_usage(run.folder, self.dataset, predict_val, enhancer, predict_sample)
        write_record(run.history, {**history, **machine})
        shutil.rmtree(run.checkpoints, ignore_errors=True)
        return classes

    def _plan(self) -> dict[str, Any]:
        settings, on_gpu = self.settings, self.device.spec != "cpu"
        return {
            **training_plan(settings, len(self.dataset.splits["train"])),
            "validations": settings.recipe.validations if watched_splits(settings, self.dataset) else 0,
            "mixed": on_gpu and settings.run.precision == "auto",
            "workers": loader_processes() if on_gpu else 0,
            "checkpoint": self.run.checkpoints.absolute() / "state.npz",
            "checkpoint_seconds": self.checkpoint_seconds,
        }

    def _fit_config(self, worker: Worker, scratch: Path) -> dict[str, Any]:
        """Gives the history."""
        monitor, classes, plan = self.monitor, list(self.dataset.classes), self._plan()
        splits = {_CURVES[split]: split for split in watched_splits(self.settings, self.dataset)}
        seen, places, starts = self._seen(["train"]), roles(self.settings), []
        with monitor.stage("preparing", len(seen.splits["train"])) as prepared:
            write_training(seen, scratch / "train", prepared)
        for number, (role, path) in enumerate(self.files.items()):
            hand_over(path, archive := scratch / f"start-{number}.npz")
            starts.append({"file": archive, "name": path, "place": places.get(role)})
        watched = {name: self._split(split, scratch / f"watched-{split}", classes) for name, split in splits.items()}
        stop, stack = Stop(), ExitStack()
        update: Update

        def started(total: int, first: int) -> None:
            nonlocal update
            monitor.say(f"{total:,} steps of {plan['batch']} images, {plan['micro_batch']} at a time")
            stack.enter_context(stop.deferred())
            update = stack.enter_context(monitor.stage("training", total, plan["batch"], first))

        def step(done: int, remark: str) -> bool:
            update(done, remark)
            return stop.asked

        def saved(**progress: float) -> None:
            write_record(self.run.progress, progress)
            if stop.asked:
                monitor.say(f"saved at step {progress['step']}")
                raise KeyboardInterrupt

        def validating() -> None:
            if stop.asked:  # A checkpoint comes before each validation.
                raise KeyboardInterrupt

        def scored(name: str, path: str) -> float | None:
            return score(self.dataset, splits[name], Path(path)).metrics[HEADLINE[self.dataset.task]]

        on: Handlers = {"started": started, "step": step, "saved": saved, "validating": validating, "score": scored}
        with stack:
            history = worker.call(
                "train",
                {**on, "say": monitor.say},
                plan=plan,
                classes=classes,
                scratch=scratch,
                starts=starts,
                watched=watched,
            )
        if stop.asked:
            raise KeyboardInterrupt
        return history
