"""Compiled and half-precision runs give what plain ones give."""

from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from harness.compute.compiled import compiled
from harness.progress import Monitor
from tests.harness.test_training import after_step, crash, history, weights

PLAIN = "--set", "noisy=false", "--set", "optimizer=sgd", "--set", "precision=fp32"


def labels(row):
    return np.stack([Image.open(path) for path in sorted(Path(row["predictions"]).iterdir())])


@pytest.fixture
def traced(monkeypatch):
    """Compiles by tracing alone, which needs no C++ compiler and takes a second."""
    compile, asked = torch.compile, []

    def trace(function, dynamic, options):
        asked.append((function.__name__, options["triton.cudagraphs"]))
        return compile(function, dynamic=dynamic, backend="aot_eager")

    monkeypatch.setattr(torch, "compile", trace)
    return asked


def test_only_long_training_of_one_shape_is_compiled_by_default(toy, traced, monkeypatch):
    assert not history(toy("--out", "short").rows[0])["compiled"]
    monkeypatch.setattr("harness.compute.loop.REPAID_FROM", {"cpu": 8 * 4 * 64 * 48})
    assert not history(toy("--set", "resize=fit").rows[0])["compiled"]
    assert not history(toy("--set", "compile=false", "--out", "never").rows[0])["compiled"]
    assert traced == []
    [row] = toy().rows
    assert (history(row)["compiled"], traced) == (True, [("loss", False)])


def test_compiled_prediction_takes_the_weights_as_constants():
    from torch._inductor import config

    network, frozen = torch.nn.Conv2d(3, 4, 1), []
    with compiled([(network, "forward")], lambda: frozen.append(config.freezing), Monitor(), freezing=True):
        frozen.append(config.freezing)
    assert [*frozen, config.freezing] == [True, True, False]


def test_without_a_compiler_it_goes_on_and_says_so(toy, monkeypatch):
    def backend(*_):
        raise RuntimeError("no C++ compiler")

    compile = torch.compile
    monkeypatch.setattr(torch, "compile", lambda function, **_: compile(function, backend=backend))
    done = toy("--set", "compile=true")
    assert "compiling failed, so it goes on without" in done.err
    assert not history(done.rows[0])["compiled"]
    torch.testing.assert_close(weights(done.rows[0]), weights(toy("--out", "plain").rows[0]), rtol=0, atol=0)


@pytest.mark.parametrize(
    "device", [pytest.param("cpu", marks=pytest.mark.long), pytest.param("cuda", marks=pytest.mark.gpu)]
)
def test_compiled_training_and_prediction_equal_plain_ones(cli, scenes, device, monkeypatch):
    from harness import registry
    from tests.harness.conftest import TOY

    monkeypatch.setitem(registry._offered(), "toy", TOY)
    Path("suite.yaml").write_text("dataset: own\nrows: [{method: toy, set: {steps: 40, lr: 0.2}}]")

    def run(*flags):
        return cli("run", "suite.yaml", "--data", f"own={scenes}", "--device", device, "--json", *PLAIN, *flags)

    [plain], [fast] = run("--out", "plain").rows, run("--set", "compile=true").rows
    assert history(fast)["compiled"]
    torch.testing.assert_close(weights(fast), weights(plain), rtol=0, atol=1e-4)
    assert len(np.unique(labels(plain))) > 1
    assert (labels(fast) == labels(plain)).mean() > 0.999

    if device == "cpu":
        again = "--set", "compile=true", "--out", "again", "--checkpoint-seconds", 0
        with monkeypatch.context() as patch:
            after_step(patch, 6, crash)
            assert run(*again).code == 1
        torch.testing.assert_close(weights(run(*again).rows[0]), weights(fast), rtol=0, atol=0)


def test_bf16_prediction_keeps_the_training_and_is_marked(toy):
    [full], [half] = (
        toy("--set", "steps=60", "--set", f"test_precision={each}").rows[0:1] for each in ("fp32", "bf16")
    )
    assert half["run"] == full["run"]
    assert 0.98 < (labels(half) == labels(full)).mean() < 1
    assert "--set test_precision=bf16" in half["differences"]
