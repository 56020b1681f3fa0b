"""Running the regression suite. All of it happens afresh in a temporary folder, so nothing comes from a cache."""

import itertools
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import cv2
import torch

from harness.compute.loop import Session
from harness.compute.models import Model, fresh_model
from harness.compute.predict import Predictor
from harness.compute.train import make_batches, train
from harness.data.generate import write_scenes
from harness.data.load import load_dataset
from harness.data.model import Dataset
from harness.gate import speed
from harness.gate.baseline import SLOWDOWN, Rows, read_suite
from harness.gate.probe import first_batch, fixed_network, predict_step, probe
from harness.method import Method
from harness.progress import console
from harness.recipe import Size
from harness.registry import methods
from harness.scoring.score import score
from harness.scoring.scores import HEADLINE
from harness.settings import Settings, keys_of, layer, preset_layers, resolve

IMAGES, IMAGE_SIZE = 8, Size(96, 64)
TIMED_STEPS = 3


def _settings(method: Method, *changes: dict[str, Any]) -> Settings:
    layers = [layer(each, "the regression suite") for each in changes]
    return resolve(method, [*preset_layers(method, "smoke"), *layers], method.name)


@contextmanager
def _one_quiet_thread() -> Iterator[None]:
    threads, quiet = torch.get_num_threads(), console.quiet
    torch.set_num_threads(1)
    console.quiet = True
    try:
        yield
    finally:
        torch.set_num_threads(threads)
        console.quiet = quiet


@contextmanager
def _portable_pixels() -> Iterator[None]:
    """OpenCV's fast paths round colours by the processor's vector width, and that would count as a change."""
    was = cv2.useOptimized()
    cv2.setUseOptimized(False)
    try:
        yield
    finally:
        cv2.setUseOptimized(was)


class _Bench:
    def __init__(self, folder: Path) -> None:
        with _portable_pixels():
            write_scenes(folder / "scenes", {"train": IMAGES, "test": 1}, 0, IMAGE_SIZE)
        self.places = (folder / str(number) for number in itertools.count())
        self.datasets: dict[str, Dataset] = {}
        for task in ("semantic", "instance"):
            dataset = load_dataset("generated", task, folder / "scenes")
            self.datasets[task] = replace(dataset, splits=dict.fromkeys(("train", "test"), dataset.splits["train"]))

    def _model(self, settings: Settings) -> Model:
        classes = self.datasets[settings.method.task].classes
        return replace(fresh_model(settings, classes, {}), network=fixed_network(settings, len(classes)))

    def _train(self, model: Model, settings: Settings) -> None:
        batches = make_batches(settings, self.datasets[settings.method.task])
        train(model, batches, "cpu", "fp32", Session(next(self.places)))

    def _predict(self, model: Model, settings: Settings) -> Path:
        path = next(self.places)
        Predictor(model, settings.recipe, self.datasets[settings.method.task], "cpu").write("test", path)
        return path

    def learn(self, settings: Settings) -> dict[str, float]:
        dataset = self.datasets[settings.method.task]
        model, headline = self._model(settings), HEADLINE[dataset.task]
        self._train(model, settings)
        return {headline: score(dataset, "test", self._predict(model, settings)).metrics[headline] or 0.0}

    def time(self, settings: Settings, expected: dict[str, float]) -> dict[str, float]:
        """Untrained, since the work of a detector depends on what it finds."""
        dataset = self.datasets[settings.method.task]
        model = self._model(settings)
        short = replace(settings, recipe=settings.recipe.but(steps=TIMED_STEPS, lr=1e-9))
        batches, predictions = make_batches(settings, dataset), self._predict(model, settings)
        step = predict_step(model.network, settings, first_batch(settings, dataset)[0])
        heavy, plain = speed.torch_reference(), speed.plain_reference()
        works: dict[str, tuple[speed.Work, speed.Work]] = {
            "the network's prediction step": (step, heavy),
            "writing predictions": (lambda: self._predict(model, settings), heavy),
            "loading batches": (lambda: batches[0], plain),
            "scoring": (lambda: score(dataset, "test", predictions), plain),
            "training": (lambda: self._train(model, short), heavy),
        }
        return {
            name: speed.ratio(*pair, SLOWDOWN * expected[name] if name in expected else None)
            for name, pair in works.items()
        }


def measure(baseline: Rows, say: Callable[[str], None], only: list[str] | None = None) -> Rows:
    """By method. The baseline only tells which timings are worth a second try."""
    suite, rows = read_suite(), {}
    built_in = [each for each in methods().values() if each.build.startswith("methods.")]
    with tempfile.TemporaryDirectory() as folder:
        bench = _Bench(Path(folder))
        for method in (each for each in built_in if not only or each.name in only):
            row: dict[str, Any] = {}
            trained = suite["trained"].get(method.name)
            if trained:
                say(f"training and timing {method.name}")
            try:
                with _one_quiet_thread():
                    own = {key: value for key, value in suite["probed"].items() if key in keys_of(method)}
                    with _portable_pixels():
                        row |= probe(_settings(method, own), bench.datasets[method.task])
                    if trained:
                        settings = _settings(method, suite["set"], trained["set"])
                        row["scores"] = bench.learn(settings)
                        row["speed"] = bench.time(settings, baseline.get(method.name, {}).get("speed", {}))
            except Exception as error:  # A method that breaks is a finding, and the others are still checked.
                row["error"] = f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0]}"
            rows[method.name] = row
    return rows
