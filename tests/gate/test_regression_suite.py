"""`harness check` on the code: each planted fault fails, and its cause is named."""

import json
import shutil
import time
from pathlib import Path

import cv2
import pytest
import torch
import torch.nn.functional as F
from torch import nn

from harness.compute import loop
from harness.gate import baseline
from harness.registry import methods
from methods.composed.network import EncoderDecoder
from methods.parts.detection.two_stage import TwoStage


@pytest.fixture
def causes(cli):
    def run(*names, flags=()):
        done = cli("check", "--only", "suite", "--json", *flags, *(f"--method={name}" for name in names))
        found = [f"{each['method']}: {each['cause']}" for each in done.json["suite"]["faults"]]
        assert done.code == bool(found)
        return found

    return run


def after(monkeypatch, owner, name, change):
    """Plants a change in what a function gives."""
    original = getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *given, **named: change(original(*given, **named)))


def test_the_baseline_covers_every_built_in_method_and_both_tasks():
    rows = baseline.read_baseline(baseline.PACKAGED)
    assert rows.keys() == {name for name, method in methods().items() if method.build.startswith("methods.")}
    assert {metric for row in rows.values() for metric in row.get("scores", ())} == {"mIoU", "mAP"}


def test_unchanged_code_passes_whatever_torch_draws_for_initial_weights(causes, monkeypatch):
    monkeypatch.setattr(nn.init, "kaiming_uniform_", lambda tensor, *_, **__: nn.init.normal_(tensor))
    assert causes("segformer", "pointrend") == []


def test_unchanged_code_passes_however_opencvs_fast_paths_round(causes, monkeypatch):
    """With AVX-512 they give some colours one level apart from those with AVX2."""
    after(monkeypatch, cv2, "cvtColor", lambda image: image ^ cv2.useOptimized())
    assert causes("segformer") == []
    assert cv2.useOptimized()


def test_a_wider_layer(causes, monkeypatch):
    build = nn.Conv2d.__init__

    def wider(self, inputs, outputs, *given, **named):
        build(self, inputs, outputs + (outputs == 4), *given, **named)

    monkeypatch.setattr(nn.Conv2d, "__init__", wider)
    parameters, gflops, *_ = causes("segformer")
    assert "segformer: a layer changed in 'decoder'" in parameters and "GFLOPs" in gflops


def test_another_activation_which_costs_the_same(causes, monkeypatch):
    monkeypatch.setattr(F, "gelu", lambda x, **_: F.relu(x))
    assert causes("segformer") == [
        "segformer: a layer or its input changed: with fixed weights, 'encoder' gives another output"
    ]


@pytest.mark.parametrize(("method", "network"), [("segformer", EncoderDecoder), ("pointrend", TwoStage)])
@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda term: 1.01 * term, "the loss changed: with fixed weights, its term 'mask' is"),
        (lambda term: term * torch.nan, "the loss is broken: 'mask' is nan"),
        (lambda term: term.detach() + 0 * term, "the loss changed: its gradient"),
        (lambda term: 2 * term.detach() - term, "the loss changed: its gradient"),
    ],
)
def test_a_broken_loss(causes, monkeypatch, method, network, change, cause):
    after(monkeypatch, network, "loss", lambda terms: {**terms, "mask": change(terms["mask"])})
    assert cause in causes(method)[0]


def test_update_renews_the_baseline_but_never_from_broken_code(causes, monkeypatch):
    path = Path(shutil.copy(baseline.PACKAGED, "baseline.json"))
    own, update = ["--baseline", path], ["--baseline", path, "--update"]
    after(monkeypatch, EncoderDecoder, "loss", lambda terms: {"mask": 2 * terms["mask"]})
    assert causes("segformer", flags=own)
    assert causes("segformer", flags=update) == causes("segformer", "unet", flags=own) == []
    renewed = path.read_text()
    after(monkeypatch, EncoderDecoder, "loss", lambda terms: 1 / 0)
    assert "ZeroDivisionError" in causes("segformer", flags=update)[0]
    assert path.read_text() == renewed


@pytest.mark.parametrize(
    ("text", "cause"), [("{", "baseline.json"), ('{"format": 2}', "Upgrade harness"), ('{"format": 1}', "methods")]
)
def test_a_file_that_is_no_baseline_is_refused_and_kept(cli, text, cause):
    Path("baseline.json").write_text(text)
    for flags in ([], ["--update"]):
        done = cli("check", "--baseline", "baseline.json", *flags)
        assert done.code == 2 and cause in done.err
    assert Path("baseline.json").read_text() == text


def test_scores_and_speed_are_held_to_their_limits():
    then = baseline.read_baseline(baseline.PACKAGED)["mask-rcnn"]

    def found(points, factor):
        now = json.loads(json.dumps(then))
        now["scores"]["mAP"] += points
        now["speed"]["training"] *= factor
        return [cause.partition(":")[0] for cause in baseline.departures("mask-rcnn", now, then)]

    assert found(-5, 1.5) == found(5, 0.3) == []
    assert found(-25, 3) == ["its score changed", "a slowdown"]


@pytest.mark.long
def test_unchanged_code_passes(cli):
    done = cli("check")
    assert done.code == 0, done.out


@pytest.mark.long
@pytest.mark.parametrize(("method", "network"), [("uwsegformer", EncoderDecoder), ("mask-rcnn", TwoStage)])
@pytest.mark.parametrize("waits", [False, True])
def test_a_threefold_slowdown(causes, monkeypatch, method, network, waits):
    predict = network.predict

    def slow(*given):
        start = time.perf_counter()
        found = predict(*given)
        time.sleep(2 * (time.perf_counter() - start)) if waits else (predict(*given), predict(*given))
        return found

    monkeypatch.setattr(network, "predict", slow)
    found = [each for each in causes(method) if waits or "GFLOPs" not in each]
    assert any("a slowdown: the network's prediction step takes" in each for each in found)
    assert all("a slowdown" in each for each in found)


@pytest.mark.long
@pytest.mark.parametrize("method", ["uwsegformer", "mask-rcnn"])
def test_a_training_loop_that_learns_nothing(causes, monkeypatch, method):
    after(monkeypatch, loop, "learning_rate", lambda rate: rate / 1000)
    assert [each.split(": ")[1] for each in causes(method)] == ["its score changed"]
