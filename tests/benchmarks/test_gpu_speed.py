"""Full-size networks with random weights on generated 640x480 scenes, on one GPU. Needs no network.

With HARNESS_BENCHMARK_DEVICE=cpu it runs shrunken networks for a few steps, which shows only that it works.
"""

import gc
import math
import os
import time

import pytest
import torch

from harness import Size
from harness.compute.backend import open_device, synchronise
from harness.compute.loop import Session, Training
from harness.compute.models import fresh_model
from harness.compute.profile import _time, profile
from harness.compute.serving import example, serving
from harness.compute.train import make_batches, train
from harness.data.generate import write_scenes
from harness.data.load import load_dataset
from harness.progress import Monitor
from harness.registry import methods
from harness.settings import layer, preset_layers, resolve

SHRUNKEN = os.environ.get("HARNESS_BENCHMARK_DEVICE") == "cpu"
DEVICE = "cpu" if SHRUNKEN else "cuda:0"
pytestmark = [pytest.mark.benchmark, *([] if SHRUNKEN else [pytest.mark.gpu])]

LAST_START = 480
"""Seconds after which no further case begins, so that this file ends within ten minutes."""
CLASSES = {"semantic": 6, "instance": 7}
TARGETS = {
    "uwsegformer": {"fps": 600, "images": 356, "steps": 400},
    "usis-sam": {"fps": 30, "images": 15, "steps": 16},
}
"""On one H100. The steps are enough for several loader processes, and for a steady rate in their second half."""


@pytest.fixture(scope="module")
def frames(tmp_path_factory):
    folder = tmp_path_factory.mktemp("frames")
    write_scenes(folder, {"train": 8 if SHRUNKEN else 24, "test": 2}, seed=0, size=Size(640, 480))
    return folder


@pytest.fixture(scope="module")
def deadline():
    return time.monotonic() + LAST_START


@pytest.fixture(autouse=True)
def fresh_device(deadline, monkeypatch):
    if time.monotonic() > deadline:
        pytest.skip("out of time; run it alone with -k")
    gc.collect()
    open_device(DEVICE)
    # cuDNN's search takes seconds and all free memory. The engine turns it on where it would for a user.
    monkeypatch.setattr(torch.backends.cudnn, "benchmark", False)
    if not SHRUNKEN:
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats()


@pytest.fixture
def say(capsys):
    def line(text):
        where = "shrunken, on the CPU" if SHRUNKEN else torch.cuda.get_device_name()
        memory = "" if SHRUNKEN else f", at most {torch.cuda.max_memory_allocated() / 2**30:.1f} GiB"
        with capsys.disabled():
            print(f"\n{text} ({where}{memory})", flush=True)

    return line


def settings_of(name, **changes):
    method, changes = methods()[name], layer({"pretrained": False, "lr": 1e-8, **changes}, "the benchmark")
    return resolve(method, [*preset_layers(method, "smoke" if SHRUNKEN else "paper"), changes], name)


def model_and_batches(settings, frames):
    task = settings.method.task
    model = fresh_model(settings, [str(index) for index in range(CLASSES[task])], {})
    return model, make_batches(settings, load_dataset("own", task, frames))


def now():
    synchronise(torch.device(DEVICE))
    return time.perf_counter()


@pytest.mark.parametrize("name", sorted(name for name, method in methods().items() if not method.adapter))
def test_every_method(name, frames, say, tmp_path):
    """Eager steps on one micro-batch that is already read, and prediction at batch 1."""
    images = settings_of(name).recipe.images_per_pass
    settings, device = settings_of(name, batch=images, steps=10**6), torch.device(DEVICE)
    (model, batches), seconds = model_and_batches(settings, frames), 0.01 if SHRUNKEN else 0.4
    training, batch = Training(model, batches, device, "bf16", Session(tmp_path)), batches[0]

    def rate(work):
        return 1 / torch.tensor(_time(work, device, seconds)).median().item()

    rates = [f"trains {images * rate(lambda: training.step([batch])):.1f} images/s at batch {images} in bf16"]
    assert math.isfinite(training._log_losses())
    arguments = example(model.network, settings.recipe, device)
    for precision in ("fp32", "bf16"):
        with serving(model.network, settings, device, precision, Monitor()):
            rates.append(f"{rate(lambda: model.network.predict(*arguments)):.1f} FPS in {precision}")
    say(f"{name}: {'; '.join(rates)}")


@pytest.mark.parametrize("work", ["inference", "training"])
@pytest.mark.parametrize("name", TARGETS)
@pytest.mark.parametrize("mode", ["eager", "compiled"])
def test_target(mode, name, work, frames, say, monkeypatch, tmp_path):
    """In bf16, as `harness profile` and `harness run` do it. Training has the recipe's batch, and loads its data."""
    target, compiles = TARGETS[name], mode == "compiled"
    steps = 4 if SHRUNKEN else target["steps"]
    settings = settings_of(name, compile=compiles, steps=steps)
    title = f"{name} {work}, {settings.recipe.size}, bf16, {mode}"
    if work == "inference":
        costs = profile(settings, CLASSES[settings.method.task], DEVICE, 0.1 if SHRUNKEN else 2, "bf16")
        found = "" if costs["detections"] is None else f" with {costs['detections']} detections"
        say(f"{title}: {costs['fps']:.1f} FPS{found}; the target is {target['fps']}")
        assert costs["compiled"] == compiles
        return

    marks, step = [], Training.step

    def marked(self, micro_batches):
        step(self, micro_batches)
        if self.history.step in (steps // 2, steps):
            marks.append(now())

    monkeypatch.setattr(Training, "step", marked)
    session = Session(tmp_path, checkpoint_seconds=math.inf, compile=compiles)
    history = train(*model_and_batches(settings, frames), DEVICE, "bf16", session)
    rate = steps // 2 * settings.recipe.batch / (marks[1] - marks[0])
    say(f"{title}: {rate:.1f} images/s; the target is {target['images']}")
    assert history["compiled"] == compiles
