import json
import signal
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import load_file

from harness import ParamRule, Recipe
from harness.compute.batches import InstanceBatches, SemanticBatches
from harness.compute.loop import Training
from harness.compute.optimiser import learning_rate, make_optimiser
from harness.data.model import Annotation, Dataset, Sample
from harness.engine.stages import Stages


def weights(row):
    return load_file(Path(row["run"]) / "weights.safetensors")


def history(row):
    return json.loads((Path(row["run"]) / "training.json").read_text())


def after_step(monkeypatch, number, action):
    step = Training.step

    def hooked(self, batches):
        step(self, batches)
        if self.history.step == number:
            action()

    monkeypatch.setattr(Training, "step", hooked)


def crash():
    raise RuntimeError("power cut")


def test_it_learns(toy):
    [row] = toy("--set", "steps=150", "--set", "width=16", "--set", "photometric=false").rows
    assert row["measured"]["mIoU"] > 60


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, None], ids=["ctrl-c", "sigterm", "crash"])
def test_a_resumed_run_ends_bit_for_bit_as_an_undisturbed_one(toy, monkeypatch, stop):
    [whole] = toy("--out", "whole").rows
    with monkeypatch.context() as patch:
        after_step(patch, 5 if stop else 6, (lambda: signal.raise_signal(stop)) if stop else crash)
        assert toy("--checkpoint-seconds", 120 if stop else 0).code == (130 if stop else 1)
    assert toy("--dry-run").rows[0]["message"] == "it resumes from step 5 of 8"

    resumed = toy()
    assert "resuming from step 5" in resumed.err
    torch.testing.assert_close(weights(resumed.rows[0]), weights(whole), rtol=0, atol=0)
    for curve in ("losses", "scores"):
        assert history(resumed.rows[0])[curve] == history(whole)[curve]


def test_accumulated_micro_batches_equal_one_batch(toy):
    plain = "--set", "noisy=false", "--set", "optimizer=sgd", "--set", "precision=fp32", "--set", "validations=0"
    whole, parts, small = (toy(*plain, "--set", each).rows[0] for each in ("micro_batch=4", "micro_batch=1", "batch=1"))
    torch.testing.assert_close(weights(parts), weights(whole), rtol=0, atol=1e-5)
    assert (weights(small)["head.bias"] - weights(whole)["head.bias"]).abs().max() > 1e-4


def test_bf16_trains_and_keeps_float32_weights(toy):
    half, full = (toy("--set", f"precision={precision}").rows[0] for precision in ("bf16", "fp32"))
    assert history(half)["precision"] == "bf16"
    assert weights(half)["head.weight"].dtype == torch.float32
    assert 0 < abs(history(half)["losses"]["loss"][0][1] - history(full)["losses"]["loss"][0][1]) < 0.05


def test_validation_chooses_the_weights_and_the_test_split_never_does(toy, monkeypatch):
    constant = "--set", "schedule=constant"
    [early] = toy(*constant, "--set", "steps=4", "--set", "validations=0").rows
    scores = {"val": iter([50.0, 40.0]), "test": iter([10.0, 99.0])}
    monkeypatch.setattr(Stages, "_score_now", lambda self, predictor, split: next(scores[split]))
    [row] = toy(*constant, "--set", "track_test=true").rows
    torch.testing.assert_close(weights(row), weights(early), rtol=0, atol=0)
    assert (row["measured"]["mIoU"], row["measured"]["mIoU_best_on_test"]) == (early["measured"]["mIoU"], 99)


@pytest.mark.parametrize(
    ("fields", "step", "rate"),
    [
        ({}, 25, 0.75),
        ({"power": 0.9, "min_lr": 0.1}, 50, 0.1 + 0.9 * 0.5**0.9),
        ({"schedule": "cosine", "min_lr": 0.2}, 50, 0.6),
        ({"schedule": "step", "milestones": (0.5, 0.75)}, 49, 1),
        ({"schedule": "step", "milestones": (0.5, 0.75)}, 50, 0.1),
        ({"schedule": "step", "milestones": (0.5, 0.75)}, 75, 0.01),
        ({"schedule": "constant", "warmup": 10, "warmup_start": 0.2}, 5, 0.6),
        ({"schedule": "constant", "warmup": 10, "warmup_start": 0.2, "warmup_shape": "constant"}, 9, 0.2),
        ({"schedule": "constant", "warmup": 1500}, 25, 1),
    ],
)
def test_schedules(fields, step, rate):
    assert learning_rate(Recipe(lr=1, steps=100, **fields), step, 100) == pytest.approx(rate)


def test_parameter_rules_multiply_and_frozen_parameters_stay_out():
    network = torch.nn.ModuleDict({"body": torch.nn.Linear(1, 1).requires_grad_(False), "head": torch.nn.Linear(1, 1)})
    rules = ParamRule(match="head", lr=10), ParamRule(match="bias$", lr=2, decay=0)
    groups = make_optimiser(network, Recipe(steps=1, weight_decay=0.5, param_rules=rules)).param_groups
    assert [(len(group["params"]), group["lr_factor"], group["weight_decay"]) for group in groups] == [
        (1, 10, 0.5),
        (1, 20, 0),
    ]


def test_balanced_draws_give_each_class_its_share_by_the_root_of_its_amount():
    def sample(name, *labels):
        return Sample(name, Path(name), objects=tuple(Annotation(label, None) for label in labels))

    samples = [sample("a", 0), sample("b", 0, 0, 0, 0), sample("c", 0, 7), sample("empty")]
    batches = InstanceBatches(samples, Recipe(steps=1, balance=0.5), seed=0)
    assert batches.chances == pytest.approx([1 / 8, 2 / 8, 1 / 8 + 1 / 2, 0])
    drawn = Counter(batches.sample_at(position).name for position in range(4000))
    assert [drawn[each.name] / 4000 for each in samples] == pytest.approx([3 / 16, 4 / 16, 7 / 16, 2 / 16], abs=0.025)
    assert InstanceBatches(samples[3:], Recipe(steps=1, balance=1), seed=0).sample_at(0).name == "empty"


def test_balanced_draws_count_pixels_but_not_unlabelled_ones(tmp_path):
    samples = []
    for name, quarters in (("a", [0, 0, 0, 0]), ("b", [0, 1, 255, 255])):
        samples.append(Sample(name, tmp_path / f"{name}.png", tmp_path / f"{name}.png"))
        Image.fromarray(np.tile(np.repeat(np.uint8(quarters), 8), (8, 1))).save(samples[-1].mask)
    batches = SemanticBatches(samples, Recipe(steps=1, balance=1), 0, Dataset("own", "semantic", ("a", "b"), {}))
    assert batches.chances == pytest.approx([1 / 3, 1 / 6 + 1 / 2])
