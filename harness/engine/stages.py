"""The stages of one job that need its network: train and predict. Each is skipped when its stored result is current."""

from __future__ import annotations

import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from harness.data.model import Dataset
from harness.data.record import data_record
from harness.engine.enhancement import Enhancement
from harness.engine.store import Run, prediction_key, training_identity, watched_splits
from harness.filemethod.stored import keep_method
from harness.files import atomic, write_record
from harness.hardware import Device, versions
from harness.progress import Monitor
from harness.scoring.score import score
from harness.scoring.scores import HEADLINE
from harness.settings import Preset, Settings

if TYPE_CHECKING:
    from harness.compute.history import History
    from harness.compute.models import Model
    from harness.compute.predict import Predictor
    from harness.compute.team import Team


@dataclass
class Stages:
    """Where several processes share the job, each has its own, and all make the same calls."""

    settings: Settings
    dataset: Dataset
    files: dict[str, Path]
    """The pretrained ones, by role."""
    enhancement: Enhancement | None
    out: Path
    device: Device
    patience: float | None = None
    preset: Preset = "paper"
    checkpoint_seconds: float = 120.0
    tensorboard: bool = False

    @cached_property
    def identity(self) -> dict[str, Any]:
        enhancer = self.enhancement.folder.name if self.enhancement else None
        return training_identity(self.settings, self.dataset, self.files, enhancer)

    @cached_property
    def run(self) -> Run:
        return Run.of(self.out, self.dataset.name, self.identity)

    @cached_property
    def predictions(self) -> Path:
        return self.run.predictions(prediction_key(self.settings, self.dataset), self.dataset.task)

    @cached_property
    def team(self) -> Team:
        from harness.compute.team import Team

        return Team()

    @property
    def predicted(self) -> bool:
        return self.run.history.exists() and self.predictions.exists()

    @property
    def most_processes(self) -> int:
        """A micro-batch is never split, since BatchNorm and some losses depend on it."""
        recipe, trains = self.settings.recipe, not (self.run.trained or self.settings.run.weights)
        return recipe.batch // recipe.images_per_pass if trains else len(self.dataset.splits["test"])

    @property
    def monitor(self) -> Monitor:
        follows = "team" in vars(self) and not self.team.leads
        return Monitor() if follows else Monitor(self.run.log, self.patience)

    def predict(self) -> None:
        """Write the test predictions, after training if need be."""
        from harness.compute.backend import open_device
        from harness.compute.features import recorded_features
        from harness.compute.models import load_model
        from harness.compute.serving import serving
        from harness.compute.shares import write_together

        team, samples = self.team, self.dataset.splits["test"].samples
        if self.run.trained:
            model = load_model(self.settings, self.run.weights, self.dataset.classes, self.files)
        else:
            model = self._train()
        predictor = self._predictor(model, ["test"])
        device, precision = open_device(self.device.spec), self.settings.run.test_precision
        with (
            serving(model.network, self.settings, device, precision, self.monitor),
            self.monitor.stage("predicting", len(samples)) as update,
            atomic(self.predictions) if team.leads else nullcontext(self.predictions) as draft,
            recorded_features(model.network, self.settings.recipe, samples, self.predictions.parent, team),
        ):
            write_together(team, predictor, "test", draft, update)

    def _seen(self, splits: list[str]) -> Dataset:
        """The dataset as the network sees it."""
        if not self.enhancement:
            return self.dataset
        return self.enhancement.apply(self.dataset, splits, self.device.spec, self.monitor)

    def _predictor(self, model: Model, splits: list[str]) -> Predictor:
        from harness.compute.predict import Predictor

        return Predictor(
            model, self.settings.recipe, self._seen(splits), self.device.spec, self.settings.run.test_batch
        )

    def _begin(self, libraries: dict[str, str]) -> dict[str, Any]:
        """Writes the run's record, and gives the part of it that describes the machine."""
        machine = {"hardware": self.device.name, "versions": libraries}
        facts = {"settings": self.settings.plain(), "preset": self.preset, "data": data_record(self.dataset)}
        facts |= keep_method(self.settings.method, self.run.folder)
        write_record(self.run.record, {**facts, **machine, "identity": self.identity})
        return machine

    def _train(self) -> Model:
        from harness.compute.models import load_model

        settings, run = self.settings, self.run
        machine = self._begin(versions()) if self.team.leads else {}
        history: dict[str, Any] = {}
        if settings.run.weights:
            model = load_model(settings, settings.run.weights, self.dataset.classes, self.files)
        else:
            model, history = self._fit()
        self.team.gather(None)  # No member may find the run trained before all have looked.
        if self.team.leads:
            model.save(run.weights)
            self._record_usage(model)
            write_record(run.history, {**history, **machine})
            shutil.rmtree(run.checkpoints, ignore_errors=True)
        return model

    def _record_usage(self, model: Model) -> None:
        from harness.inference.usage import record_usage, training_sample

        def predict_val(path: Path) -> None:
            self._predictor(model, ["val"]).write("val", path)

        def predict_sample(path: Path) -> None:
            predictor = self._predictor(model, ["train"])
            replace(predictor, dataset=training_sample(predictor.dataset)).write("train", path)

        enhancer = self.enhancement.weights if self.enhancement else None
        costly = self.settings.run.weights and enhancer  # It would enhance a whole split for this alone.
        record_usage(self.run.folder, self.dataset, predict_val, enhancer, None if costly else predict_sample)

    def _fit(self) -> tuple[Model, dict[str, Any]]:
        from harness.compute.history import VALIDATION
        from harness.compute.loop import Session
        from harness.compute.models import fresh_model
        from harness.compute.train import make_batches, train
        from harness.nn.rules import check_rules

        settings, watched = self.settings, watched_splits(self.settings, self.dataset)
        seen = self._seen(["train", *watched])  # First, since an enhancer's own seed would replace this job's.
        model = fresh_model(settings, self.dataset.classes, self.files)
        check_rules(model.network, settings)
        predictor = self._predictor(model, watched)

        def validate() -> dict[str, float | None]:
            return {VALIDATION if split == "val" else split: self._score_now(predictor, split) for split in watched}

        with self._watching() as watch:
            checks = validate if watched else None
            saving = self.run.checkpoints, self.monitor, self.checkpoint_seconds
            session = Session(*saving, self.team, checks, watch, settings.run.compile)
            return model, train(model, make_batches(settings, seen), self.device.spec, settings.run.precision, session)

    @contextmanager
    def _watching(self) -> Iterator[Callable[[History], None]]:
        if not (self.tensorboard and self.team.leads):
            yield lambda _: None
            return
        from harness.compute.tensorboard import Tracker

        with closing(Tracker(self.run.tensorboard, HEADLINE[self.dataset.task])) as tracker:
            yield lambda history: tracker.write(history.losses, history.scores)

    def _score_now(self, predictor: Predictor, split: str) -> float | None:
        from harness.compute.shares import write_together

        with tempfile.TemporaryDirectory(prefix=".draft-", dir=self.run.folder) as folder:
            write_together(self.team, predictor, split, path := Path(folder, "predictions"))
            scores = score(self.dataset, split, path).metrics if self.team.leads else {}
            return self.team.gather(scores)[0][HEADLINE[self.dataset.task]]
