"""`--set init=RUN`."""

import shutil
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

from harness.compute.models import fresh_model
from harness.nn import Images
from harness.registry import methods
from harness.settings import layer, preset_layers, resolve
from tests.harness.conftest import TOY
from tests.harness.inference.known import store_run

OLD = ["fish", "sea-floor", "reef"]
QUICK = ("segformer", "mask-rcnn", "s4net")
EVERY = [
    pytest.param(name, marks=() if name in QUICK else pytest.mark.long)
    for name, method in sorted(methods().items())
    if not method.adapter
]


def started(method, run, classes, layers=(), **changes):
    settings = resolve(method, [*layers, layer({"init": run, "seed": 1, **changes}, "the test")], "the test")
    return fresh_model(settings, classes, {})


def jolt(network):
    """Many layers start alike for all classes, and would then hide a mix-up."""
    for parameter in network.parameters():
        parameter.data += 0.03 * torch.randn_like(parameter)


@pytest.mark.parametrize("name", EVERY)
def test_every_method_keeps_its_outputs_by_class_name(name, tmp_path):
    method = methods()[name]
    layers = preset_layers(method, "smoke")
    run = store_run(tmp_path, method, OLD, layers, prepare=jolt)
    before, after = (started(method, run, classes, layers).network.eval() for classes in (OLD, OLD[1:] + OLD[:1]))
    pixels = torch.randn(1, 3, 96, 96)
    with torch.no_grad():
        if method.task == "semantic":
            assert before(pixels).std(1).min() > 0
            torch.testing.assert_close(after(pixels), before(pixels)[:, [1, 2, 0]])
        else:
            [theirs], [ours] = (each.predict(Images(pixels, [(96, 96)], [(96, 96)])) for each in (before, after))
            assert len(ours.scores) == len(theirs.scores) > 0
            for score, label, mask in zip(ours.scores, ours.labels, ours.masks, strict=True):
                twins = ((theirs.scores - score).abs() < 1e-4) & (theirs.labels == (label + 1) % 3)
                assert (theirs.masks[twins] != mask).sum((1, 2)).min() <= 8
    for classes in (["Sea floor"], ["a", "b", "c", "d", "fish"]):
        assert started(method, run, classes, layers).info.classes == classes


def test_new_names_get_new_outputs_though_their_count_is_the_same(tmp_path):
    old = load_file(store_run(tmp_path, TOY, OLD) / "weights.safetensors")
    ours, fresh = (started(TOY, run, ["Sea floor", "crab", "kelp"]).own_state() for run in (tmp_path, None))
    assert torch.equal(ours["stem.weight"], old["stem.weight"])
    for key in ("head.weight", "head.bias"):
        assert torch.equal(ours[key], torch.cat([old[key][1:2], fresh[key][1:]]))
        assert not torch.equal(fresh[key][1:], old[key][1:])


def test_a_detector_keeps_its_background_when_classes_are_added(tmp_path):
    method = methods()["s4net"]
    layers, key = preset_layers(method, "smoke"), "detector.logits.bias"
    old = load_file(store_run(tmp_path, method, ["fish"], layers, prepare=jolt) / "weights.safetensors")[key].view(
        -1, 2
    )
    ours, fresh = (
        started(method, run, ["crab", "fish"], layers).own_state()[key].view(-1, 3) for run in (tmp_path, None)
    )
    assert torch.equal(ours, torch.stack([old[:, 0], fresh[:, 1], old[:, 1]], 1))


def test_training_starts_from_the_run_and_is_named_by_its_content(toy):
    [first] = toy().rows
    shutil.copytree(first["run"], "start")
    barely = "--set", "lr=1e-12", "--set", "init=start"
    [tuned] = toy(*barely).rows
    weights = [load_file(Path(row["run"], "weights.safetensors"))["head.weight"] for row in (first, tuned)]
    torch.testing.assert_close(*weights)
    shutil.move("start", "moved")
    assert toy(*barely, "--set", "init=moved").rows[0]["status"] == "cached"
    store_run(Path("start"), TOY, OLD)
    assert toy(*barely).rows[0]["run"] not in (first["run"], tuned["run"])


@pytest.mark.parametrize(
    ("start", "cause"),
    [("brightest", "is a run of brightest"), ("narrow", "do not fit the network"), ("none", "finished run")],
)
def test_a_run_of_another_network_is_refused(toy, brightest, start, cause):
    store_run(Path("narrow"), TOY, OLD, width=4)
    done = toy("--set", f"init={start}")
    assert (done.code, cause in done.json["rows"][0]["message"]) == (1, True), done.err
