"""The stages of one job: train and predict. Each is skipped when its stored result is current."""

from __future__ import annotations

import tempfile
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from harness.data.model import Dataset
from harness.data.record import data_record
from harness.engine.enhancement import Enhancement
from harness.engine.store import Run, prediction_key, training_identity, watched_splits
from harness.files import atomic, write_record
from harness.hardware import Device, versions
from harness.progress import Monitor
from harness.scoring.score import score
from harness.scoring.scores import HEADLINE
from harness.settings import Settings

if TYPE_CHECKING:
    from harness.compute.models import Model
    from harness.compute.predict import Predictor


@dataclass
class Stages:
    settings: Settings
    dataset: Dataset
    files: dict[str, Path]
    """The pretrained ones, by role."""
    enhancement: Enhancement | None
    out: Path
    device: Device
    patience: float | None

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

    @property
    def predicted(self) -> bool:
        return self.run.history.exists() and self.predictions.exists()

    @property
    def monitor(self) -> Monitor:
        return Monitor(self.run.log, self.patience)

    def predict(self) -> None:
        """Write the test predictions, after training if need be."""
        from harness.compute.models import load_model

        if self.run.trained:
            model = load_model(self.settings, self.run.weights, self.dataset.classes, self.files)
        else:
            model = self._train()
        predictor = self._predictor(model, ["test"])
        with (
            self.monitor.stage("predicting", len(self.dataset.splits["test"])) as update,
            atomic(self.predictions) as draft,
        ):
            predictor.write("test", draft, update)

    def _seen(self, splits: list[str]) -> Dataset:
        """The dataset as the network sees it."""
        return (
            self.enhancement.apply(self.dataset, splits, self.device.spec, self.monitor)
            if self.enhancement
            else self.dataset
        )

    def _predictor(self, model: Model, splits: list[str]) -> Predictor:
        from harness.compute.predict import Predictor

        return Predictor(
            model, self.settings.recipe, self._seen(splits), self.device.spec, self.settings.run.test_batch
        )

    def _train(self) -> Model:
        from harness.compute.loop import VALIDATION
        from harness.compute.models import fresh_model, load_model
        from harness.compute.train import make_batches, train

        settings, run, classes = self.settings, self.run, self.dataset.classes
        machine = {"hardware": self.device.name, "versions": versions()}
        record = {"settings": settings.plain(), "data": data_record(self.dataset), **machine, "identity": self.identity}
        write_record(run.record, record)
        history: dict[str, Any] = {}
        if settings.run.weights:
            model = load_model(settings, settings.run.weights, classes, self.files)
        else:
            watched = watched_splits(settings, self.dataset)
            seen = self._seen(["train", *watched])  # First, since an enhancer's own seed would replace this job's.
            model = fresh_model(settings, classes, self.files)
            predictor = self._predictor(model, watched)

            def validate() -> dict[str, float | None]:
                return {VALIDATION if split == "val" else split: self._score_now(predictor, split) for split in watched}

            batches, checks = make_batches(settings, seen), validate if watched else None
            history = train(
                model, batches, self.device.spec, settings.run.precision, run.checkpoint, self.monitor, checks
            )
        model.save(run.weights)
        write_record(run.history, {**history, **machine})
        run.checkpoint.unlink(missing_ok=True)
        return model

    def _score_now(self, predictor: Predictor, split: str) -> float | None:
        with tempfile.TemporaryDirectory(prefix=".draft-", dir=self.run.folder) as folder:
            path = Path(folder, "predictions")
            predictor.write(split, path)
            return score(self.dataset, split, path).metrics[HEADLINE[self.dataset.task]]
