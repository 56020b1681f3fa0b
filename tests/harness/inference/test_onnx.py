"""`harness export` to ONNX."""

import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch

import harness
from harness import Size
from harness.data.augment import resize_image
from harness.data.scenes import draw_scene
from harness.inference.graph import resized
from harness.registry import methods
from harness.settings import preset_layers
from tests.harness.conftest import TOY
from tests.harness.inference.known import BRIGHTEST, Brightest, store_run

STORED = Path(__file__).parents[2] / "stored/format-1/runs"
SEMANTIC = sorted(name for name, each in methods().items() if each.task == "semantic" and not each.adapter)


def scene(size, seed=5):
    return draw_scene(np.random.default_rng(seed), Size(*size)).image


@pytest.mark.parametrize("size", [(64, 48), (1, 1), (31, 200), (128, 96), (129, 97), (500, 60), (3000, 2000)])
def test_the_graph_resizes_as_opencv_does(size):
    image = np.random.default_rng(0).integers(256, size=(*size[::-1], 3), dtype=np.uint8)
    ours = resized(torch.from_numpy(image).float(), Size(64, 48)).numpy()
    assert np.abs(ours - resize_image(image, Size(64, 48))).max() < 1


def calibrate(network):
    """Untrained, a network may give one class everywhere, on which any graph would agree."""
    pixels = torch.tensor(np.array([scene((96, 64), seed) for seed in (5, 6, 7, 8)]))
    images = ((pixels - torch.tensor(TOY.recipe.mean)) / torch.tensor(TOY.recipe.std)).permute(0, 3, 1, 2)
    for module in network.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = None
    with torch.no_grad():
        network.train()(images)
        means = network.eval()(images[:1]).mean((0, 2, 3))
        for name, parameter in network.named_parameters():
            if name.endswith("bias") and parameter.shape == means.shape:
                parameter -= means


def assert_labels_as_predict(path, run, size):
    """On a scene at three times this size, which shrinks to it without rounding."""
    session, image = onnxruntime.InferenceSession(str(path)), scene(size).repeat(3, 0).repeat(3, 1)
    [labels], _ = session.run(["labels", "logits"], {"image": image[None]})
    expected = harness.load_run(run).predict(image).mask
    assert np.bincount(expected.ravel()).max() < 0.97 * expected.size
    assert (labels == expected).mean() > 0.999
    return json.loads(session.get_modelmeta().custom_metadata_map["harness"])


@pytest.mark.long
@pytest.mark.parametrize("name", SEMANTIC)
def test_every_semantic_method_exports(name, cli):
    method = methods()[name]
    run = store_run(Path("run"), method, layers=preset_layers(method, "smoke"), prepare=calibrate)
    done = cli("export", run, "--json")
    assert done.code == 0, done.err
    assert_labels_as_predict(done.json["onnx"], run, (96, 64))


def test_a_trained_run_exports_with_its_preprocessing_and_class_names(cli, toy):
    [row] = toy().rows
    done = cli("export", row["run"])
    assert (done.code, "any size" in done.out) == (0, True), done.err
    path = Path(row["run"], "model.onnx")
    assert assert_labels_as_predict(path, row["run"], (64, 48))["classes"] == ["water", "fish", "reef", "starfish"]
    assert b"toy.py" not in path.read_bytes()
    assert "exists already" in cli("export", row["run"]).err


def test_a_recipe_that_fits_and_pads_exports_for_one_size(cli, offered):
    run = store_run(Path("run"), TOY, prepare=calibrate, resize="fit", pad=24)
    assert cli("export", run, "--size", "96x192", "--out", "tall.onnx").code == 0
    assert assert_labels_as_predict("tall.onnx", run, (32, 64))["image_size"] == "96x192"


def test_outputs_in_another_order_than_the_classes_are_put_right(cli, brightest):
    record = json.loads((brightest / "run.json").read_text())
    record["identity"]["data"]["classes"] = ["green", "blue", "red"]
    (brightest / "run.json").write_text(json.dumps(record))
    red = np.full((1, 70, 70, 3), (200, 0, 0), np.uint8)
    labels, logits = onnxruntime.InferenceSession(cli("export", brightest, "--json").json["onnx"]).run(
        None, {"image": red}
    )
    assert (labels == 2).all() and (logits.argmax(1) == 2).all()
    assert [harness.load_run(brightest).predict(red[0], tile=tile).cover["red"] for tile in ("off", 32)] == [100, 100]


class Branching(Brightest):
    def forward(self, images):
        return images if images.mean() > 0.5 else -images


class Inconsistent(Brightest):
    def forward(self, images):
        return images * (1.01 if torch.compiler.is_exporting() else 1)


class Darkest(Brightest):
    def predict(self, images, size):
        return super().predict(-images, size)


def variant(offered, kind):
    offered["brightest"] = replace(BRIGHTEST, build=f"{__name__}:{kind.__name__}")
    return store_run(Path("run"), offered["brightest"])


@pytest.mark.parametrize(
    ("kind", "cause"), [(Branching, "cannot be exported"), (Inconsistent, "disagrees with PyTorch")]
)
def test_a_graph_that_cannot_be_made_or_differs_is_not_kept(cli, offered, kind, cause):
    done = cli("export", variant(offered, kind))
    assert (done.code, cause in done.err, list(Path("run").glob("*onnx"))) == (1, True, [])


def test_a_networks_own_prediction_step_holds_in_tiles_and_in_onnx(cli, offered):
    run, image = variant(offered, Darkest), np.full((70, 70, 3), (200, 0, 200), np.uint8)
    assert harness.load_run(run).predict(image, tile=32).cover["green"] == 100
    assert cli("export", run, "--json").json["check"]["equal_labels"] > 99


@pytest.mark.long
def test_a_run_of_format_1_exports(cli):
    assert cli("export", next(STORED.glob("segformer-*")), "--out", "model.onnx").code == 0


def test_an_instance_run_is_refused_before_torch_is_imported():
    command = [sys.executable, "-X", "importtime", "-m", "harness", "export", next(STORED.glob("s4net-*"))]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, "only semantic methods export" in done.stderr) == (2, True)
    assert " torch\n" not in done.stderr
